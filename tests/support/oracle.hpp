#pragma once

#include <span>
#include <vector>

#include <bellmax/solve.hpp>

// The answers from the definitions, in long double, for tiny models. It tries every policy, and
// shares no code with the solvers.
namespace bellmax::test {

using Real = long double;
using Values = std::vector<Real>;

struct Query {
  Objective objective;
  Direction direction;
  double discount = 1;
  std::int64_t horizon = 0;
  std::vector<bool> target{};  ///< Empty without one.
  std::vector<bool> avoid{};
};

/// NaN where the total is undefined. `weights` gives each choice's share in its state.
Values evaluate_exactly(const Model& model, std::span<const double> weights, const Query& query);
Values evaluate_exactly(const Model& model, std::span<const Action> policy, const Query& query);
/// `schedule[step]` is that step's policy; if it is empty, the best one.
Values induce_exactly(const Model& model, const std::vector<std::vector<Action>>& schedule,
                      const Query& query);

struct Optimum {
  Values values;
  bool must_refuse = false;
  bool may_refuse = false;  ///< A cycle's rewards cancel, which doubles may be unable to prove.
};
Optimum optimise_exactly(const Model& model, const Query& query);

}  // namespace bellmax::test
