#pragma once

#include <bellmax/decision.hpp>

#include "objectives/task.hpp"

namespace bellmax {

Decision solve_with_utility(const Model& model, const Question& question,
                            const std::string& utility, const SolveOptions& options);
Decision solve_constrained(const Model& model, const Question& question,
                           const std::string& constraint, const SolveOptions& options);

}  // namespace bellmax
