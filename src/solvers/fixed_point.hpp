#pragma once

#include <span>

#include "solvers/answer.hpp"
#include "solvers/run.hpp"
#include "solvers/snapshots.hpp"

namespace bellmax {

/// The solution of v = Tv with proven bounds. Without a discount, every state must have a policy
/// that ends, and every policy that does not must lose without limit.
/// `guess` is empty or finite.
Answer solve_fixed_point(const Equation& equation, std::span<const double> rewards,
                         const Tolerance& tolerance, std::span<const double> guess,
                         const SaveValues& save, Run& run);

}  // namespace bellmax
