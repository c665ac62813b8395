#pragma once

#include <optional>

#include <bellmax/solve.hpp>

#include "graph/graph.hpp"
#include "solvers/answer.hpp"
#include "solvers/run.hpp"

namespace bellmax {

/// A question, checked against its model and with every default filled in.
struct Task {
  Task(const Model& asked_of, const Question& question);

  [[nodiscard]] bool has_target() const { return !target.empty(); }
  /// The value is a probability, and rewards play no part.
  [[nodiscard]] bool is_probability() const {
    return has_target() && objective != Objective::reach_reward;
  }
  [[nodiscard]] double sign() const { return direction == Direction::maximize ? 1 : -1; }
  [[nodiscard]] std::span<const double> rewards() const {
    return reward == nullptr ? std::span<const double>() : reward->per_choice;
  }
  [[nodiscard]] Tolerance tolerance(const SolveOptions& options) const {
    return {options.tolerance, is_probability() ? 1e-300 : 1, options.absolute};
  }

  const Model& model;
  Objective objective{};
  Direction direction{};
  double discount = 1;
  std::int64_t horizon = 0;
  Mask target;                     ///< Empty without one.
  Mask avoid;                      ///< Disjoint from the target; empty only if that is.
  const Reward* reward = nullptr;  ///< Null for a probability.
  Buffer<StartState> start;
};

/// A given policy leaves nothing to choose, and maximising has an answer wherever it has a value.
inline Question without_direction(Question question) {
  question.direction = Direction::maximize;
  return question;
}

struct Conclusion {
  Solution solution;
  double excess;  ///< As in `Accuracy`.
};

/// Judges the answer to the task's maximising form, and puts it in the user's terms.
Conclusion conclude(const Task& task, Answer answer, const Tolerance& tolerance, const Run& run);

/// The task's answer on `transitions`: the model's own, or those of a policy in it.
/// `input_error` is as in `Equation`.
struct Subject {
  Transitions transitions;
  std::span<const double> rewards;
  Offset longest_row;
  double input_error = 0;
  const Unbuilt* unbuilt = nullptr;
};
Solution solve_task(const Task& task, const Subject& subject, const SolveOptions& options);

}  // namespace bellmax
