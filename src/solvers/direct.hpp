#pragma once

#include <memory>

#include "solvers/method.hpp"
#include "solvers/run.hpp"

namespace bellmax {

/// Policy iteration with exact evaluation on the host. Its cost depends on the shape of the
/// model and not on how slowly it mixes, so it is the method for stiff equations.
std::unique_ptr<Method> make_direct(const Equation& equation, Run& run);

}  // namespace bellmax
