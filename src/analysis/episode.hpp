#pragma once

#include <bellmax/simulate.hpp>

#include "objectives/task.hpp"
#include "support/random.hpp"
#include "support/stopwatch.hpp"

namespace bellmax {

struct Episode {
  double total;
  std::int64_t length;
  bool cut_off;
};

/// Chooses actions in one episode without seeing the state.
class Agent {
 public:
  Agent() = default;
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  virtual ~Agent() = default;

  virtual Action act() = 0;
  /// Draws what the agent gets to see there.
  virtual void arrive(Action action, State state, Random& random) = 0;
};

/// Plays episodes of a task. Episode i depends only on the seed and on i.
class Player {
 public:
  /// One of `policy` and `schedule` is given, or else `play` gets an agent.
  Player(const Task& task, const Policy* policy, const Schedule* schedule,
         const SimulateOptions& options);

  /// Appends the steps to `trace`, if given.
  Episode play(std::int64_t episode, Buffer<Step>* trace, Agent* agent = nullptr) const;

 private:
  void find_ends();
  void tabulate_draws();
  [[nodiscard]] bool must_stop() const;
  [[nodiscard]] Choice draw_choice(std::int64_t step, State state, Random& random) const;
  [[nodiscard]] Offset draw_transition(Choice choice, Random& random) const;
  [[nodiscard]] Episode finish(State state, double total, std::int64_t length) const;

  const Task& task_;
  Transitions model_;
  const Policy* policy_;
  const Schedule* schedule_;
  const SimulateOptions& options_;
  Stopwatch clock_;
  std::int64_t planned_steps_;  // after these the return is complete
  std::int64_t max_steps_;
  Mask over_;  // nothing that counts can happen from these states on
  // Running sums, for drawing by bisection.
  Buffer<double> starts_;
  Buffer<double> weights_;
  Buffer<double> probabilities_;  // only if some row is long
};

}  // namespace bellmax
