#pragma once

#include <optional>

#include <bellmax/solve.hpp>

namespace [[gnu::visibility("default")]] bellmax {

struct Verification {
  Solution tested;
  Solution reference;
  double largest_difference = 0;  ///< Between the two sets of values.
  /// A state whose two intervals do not meet.
  std::optional<State> value_mismatch;
  /// A state where the tested policy, evaluated by the reference, falls short of its bound.
  std::optional<State> policy_mismatch;
  Status status = Status::converged;  ///< That of the first run that did not converge.

  [[nodiscard]] bool agrees() const { return !value_mismatch && !policy_mismatch; }
};

/// Solves on `options.device` and on the plain reference, and compares the two.
[[nodiscard]] Verification verify(const Model& model, const Question& question = {},
                                  const SolveOptions& options = {});

}  // namespace bellmax
