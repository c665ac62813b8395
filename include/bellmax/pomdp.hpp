#pragma once

#include <string>
#include <vector>

#include <bellmax/simulate.hpp>

// Models whose state is hidden. A belief is a probability for each state.
namespace [[gnu::visibility("default")]] bellmax {

/// What is known before the next decision.
struct Evidence {
  std::vector<double> belief;  ///< At the start. Empty means `Question::initial`, or the model's.
  std::vector<std::string> history;  ///< Since then: an action, its observation, an action, ...
};

/// The belief that `evidence` leads to, by Bayes' rule.
/// @throws InputError naming the step, if an observation is impossible there.
[[nodiscard]] Buffer<double> track(const Model& model, const Question& question,
                                   const Evidence& evidence);

/// A policy as alpha vectors: take the action of the vector with the largest product with the
/// belief. Where the model holds costs, the vectors hold their negatives.
struct AlphaPolicy {
  Buffer<Action> actions;
  Buffer<double> vectors;  ///< One after the other.

  [[nodiscard]] std::size_t size() const { return actions.size(); }
  [[nodiscard]] std::span<const double> vector(std::size_t index) const {
    const std::size_t states = vectors.size() / size();
    return {vectors.data() + index * states, states};
  }
  /// @throws InputError unless the policy is for as many states as the belief.
  [[nodiscard]] Action action(std::span<const double> belief) const;
};

struct BeliefMilestone {
  double seconds;
  double lower;
  double upper;
};

/// However the run ended, the optimum at `belief` lies within `initial`, and `policy` earns at
/// least its lower end from there (when minimising, at most its upper end).
struct PomdpSolution {
  Buffer<double> belief;
  Estimate initial{};
  Action action = 0;
  AlphaPolicy policy;
  std::vector<BeliefMilestone> history;
  Status status = Status::converged;  ///< Converged: the bounds are at most the tolerance apart.
  Direction direction{};
  std::int64_t iterations = 0;
  double seconds = 0;
};

/// Optimises the discounted reward. The tolerance is absolute, and by default 1e-3.
/// @throws InputError if the question or the model's observations do not allow that.
[[nodiscard]] PomdpSolution solve_pomdp(const Model& model, const Question& question = {},
                                        const Evidence& evidence = {},
                                        const SolveOptions& options = {});

/// What seeing the state is worth at a belief. Neither is negative.
struct Information {
  PomdpSolution blind;  ///< Without it.
  Estimate once{};      ///< Before the next decision, and never again.
  Estimate always{};    ///< Before every decision.
};

[[nodiscard]] Information value_of_information(const Model& model, const Question& question = {},
                                               const Evidence& evidence = {},
                                               const SolveOptions& options = {});

/// Episodes in which the policy sees only the observations.
[[nodiscard]] Simulation simulate(const Model& model, const AlphaPolicy& policy,
                                  const Question& question, const SimulateOptions& options = {},
                                  const Evidence& evidence = {});

}  // namespace bellmax
