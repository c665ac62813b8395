#pragma once

#include "objectives/problem.hpp"

namespace bellmax {

/// Narrows `answer`, to an undiscounted problem, where rounding has defeated the usual proof.
void bound_across_plateaus(const Problem& problem, Run& run, Answer& answer);

}  // namespace bellmax
