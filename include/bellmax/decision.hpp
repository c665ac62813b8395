#pragma once

#include <optional>
#include <string>

#include <bellmax/policy.hpp>

// Questions about more than an expected sum: risk, and a constraint.
namespace [[gnu::visibility("default")]] bellmax {

struct Preferences {
  /// Of the undiscounted return, which is the negated cost when minimising:
  /// `log10` for log10(1 + x), `sqrt`, `power:P` for x^P, or `exp:A` for (1 - e^(-A x)) / A.
  std::string utility;
  /// `P(EXPR)`, the probability of ever being in those states, or the name of a reward;
  /// then `<=` or `>=`, and a number.
  std::string constraint;

  [[nodiscard]] bool empty() const { return utility.empty() && constraint.empty(); }
};

/// Whether the policy must remember the return and the step, and so needs no schedule.
[[nodiscard]] bool unfolds(const Preferences& preferences);

struct Constrained {
  Estimate level;          ///< What the policy makes of the limited quantity.
  Estimate unconstrained;  ///< The optimum without the limit.
  double price;            ///< The value gained per unit by which the limit is eased.
};

/// The best policy may have to remember something. `model` is the given one or, in that case, one
/// whose states hold the memory too. All else here refers to it.
struct Decision {
  Model model;
  Question question;  ///< For the plain return on `model`, as `simulate` needs it.
  /// With a utility, the values are expected utilities. With a constraint, they are those of the
  /// policy, and only `initial` bounds the optimum.
  Solution solution;
  std::optional<Estimate> certainty_equivalent;  ///< The sure return that is as good.
  std::optional<Constrained> constrained;
  std::optional<Policy> randomised;  ///< With a constraint: the policy to follow.
};

/// `solve` under preferences, of which at most one may be given.
/// @throws InputError if a return lies outside the utility's domain; or, with the best level that
/// can be had, if the limit cannot be met.
[[nodiscard]] Decision decide(const Model& model, const Question& question,
                              const Preferences& preferences, const SolveOptions& options = {});

}  // namespace bellmax
