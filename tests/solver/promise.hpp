#pragma once

#include <algorithm>
#include <cmath>

#include <gtest/gtest.h>

#include "support/oracle.hpp"

namespace bellmax::test {

/// What the oracle's own rounding may amount to.
inline Real oracle_error(Real value) {
  return std::isinf(value) ? 0 : 2e-17L * (10 + std::abs(value));
}

inline testing::AssertionResult holds(const Solution& solution, const Values& truth) {
  for (State s = 0; s < truth.size(); ++s) {
    const bool ordered =
        solution.lower[s] <= solution.values[s] && solution.values[s] <= solution.upper[s];
    if (ordered && solution.lower[s] <= truth[s] + oracle_error(truth[s]) &&
        solution.upper[s] >= truth[s] - oracle_error(truth[s])) {
      continue;
    }
    return testing::AssertionFailure()
           << "state " << s << ": " << solution.values[s] << " in [" << solution.lower[s] << ", "
           << solution.upper[s] << "], but the truth is " << truth[s];
  }
  return testing::AssertionSuccess();
}

inline testing::AssertionResult earns_its_bound(const Solution& solution, const Values& worth) {
  const bool maximize = solution.direction == Direction::maximize;
  for (State s = 0; s < worth.size(); ++s) {
    const Real bound = maximize ? solution.lower[s] : -solution.upper[s];
    if (bound == -INFINITY || (maximize ? worth[s] : -worth[s]) + oracle_error(worth[s]) >= bound) {
      continue;
    }
    return testing::AssertionFailure()
           << "state " << s << ": the policy earns " << worth[s] << ", outside ["
           << solution.lower[s] << ", " << solution.upper[s] << "]";
  }
  return testing::AssertionSuccess();
}

inline testing::AssertionResult is_narrow(const Solution& solution, bool probability,
                                          double tolerance = 1e-6) {
  if (solution.status != Status::converged) {
    return testing::AssertionFailure() << name(solution.status);
  }
  double largest = 0;
  for (const double value : solution.values) {
    largest = std::max(largest, std::isinf(value) ? 0 : std::abs(value));
  }
  for (State s = 0; s < solution.values.size(); ++s) {
    const double value = solution.values[s];
    const double allowed =
        tolerance * std::max(std::abs(value), probability ? 1e-300 : std::min(1.0, largest));
    if (solution.lower[s] == solution.upper[s] ||
        (value - solution.lower[s] <= allowed && solution.upper[s] - value <= allowed)) {
      continue;
    }
    return testing::AssertionFailure() << "state " << s << " is wide: [" << solution.lower[s]
                                       << ", " << solution.upper[s] << "]";
  }
  return testing::AssertionSuccess();
}

}  // namespace bellmax::test
