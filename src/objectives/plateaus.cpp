#include "objectives/plateaus.hpp"

#include <algorithm>

#include <bellmax/error.hpp>

#include "objectives/quotient.hpp"

// Where many states have the same value to the last digit, some of the policies that tie may take
// ages to end, and no weights can cover them all. Two nearby problems have no such ties. One
// charges for each step, and so pays less. In the other, states of nearly equal value can swap
// places for free, so it pays more.
namespace bellmax {
namespace {

class Plateaus {
 public:
  Plateaus(const Problem& problem, Run& run, Answer& answer)
      : problem_(problem.stand_in()), graph_(problem.model()), run_(run), answer_(answer) {
    problem_.skips_plateaus = true;
  }

  void raise_lower(double toll) {
    Buffer<double> rewards(graph_.choice_count());
    parallel_for(graph_.state_count(), [&](State state) {
      for (const Choice choice : graph_.choices(state)) {
        rewards[choice] = add_down(problem_.rewards[choice], -toll * scale(state));
      }
    });
    Problem charged = problem_;
    charged.rewards = rewards;
    charged.tolerance.limit = smaller(problem_.tolerance.limit, 30 * toll);  // or it hides the toll
    Answer found = solve_as_it_is(charged, run_);
    if (gap(found.lower) >= gap(answer_.lower)) return;
    answer_.lower = std::move(found.lower);
    answer_.policy = std::move(found.policy);
  }

  void drop_upper(double step) {
    Quotient merged(problem_, graph_,
                    {.open = complement(graph_.terminal_states()), .merged = levels(step)});
    Graph graph(merged.problem().model());
    Answer found(graph_);
    try {
      merged.lift(solve_cheapest_ending(merged.problem(), graph,
                                        {.open = complement(graph.terminal_states())}, run_),
                  found);
    } catch (const InputError&) {
      return;  // The swaps have closed a cycle that gains or cancels.
    }
    parallel_for(graph_.state_count(),
                 [&](State s) { answer_.upper[s] = smaller(answer_.upper[s], found.upper[s]); });
  }

  /// The widest distance of a bound from its value, in units of the scale.
  [[nodiscard]] double gap(const Buffer<double>& bounds) const {
    return parallel_max(graph_.state_count(), [&](State s) {
      return graph_.terminal(s) ? 0 : std::abs(bounds[s] - answer_.value[s]) / scale(s);
    });
  }

 private:
  [[nodiscard]] double scale(State state) const {
    return larger(problem_.tolerance.scale(answer_.value[state], largest_), 1e-300);
  }

  // Groups of states whose values lie within `step`, with the choices that are of no use there.
  [[nodiscard]] EndComponents levels(double step) const {
    EndComponents levels;
    Buffer<State>& states = levels.groups.members;
    for (const State state : graph_.states()) {
      if (!graph_.terminal(state)) states.push_back(state);
    }
    std::ranges::sort(states, {}, [&](State state) { return answer_.value[state]; });
    levels.group_of = Buffer<State>(graph_.state_count(), no_state);
    for (State i = 0; i < states.size(); levels.groups.offsets.push_back(i)) {
      const double top = answer_.value[states[i]] + step * scale(states[i]);
      for (; i < states.size() && answer_.value[states[i]] <= top; ++i) {
        levels.group_of[states[i]] = levels.size();
      }
    }
    levels.inside = Mask(graph_.choice_count());
    parallel_for(graph_.state_count(), [&](State state) {
      const auto is_level = [&](State next) { return levels.of(next) == levels.of(state); };
      for (const Choice choice : graph_.choices(state)) {
        levels.inside[choice] = problem_.rewards[choice] <= 0 &&
                                std::ranges::all_of(graph_.successors_of(choice), is_level);
      }
    });
    return levels;
  }

  Problem problem_;
  Graph graph_;
  Run& run_;
  Answer& answer_;
  double largest_ = largest_finite(answer_.value);
};

}  // namespace

void bound_across_plateaus(const Problem& problem, Run& run, Answer& answer) {
  Plateaus plateaus(problem, run, answer);
  const double limit = problem.tolerance.limit;
  // What a change costs is in proportion to it, and to the unknown number of steps.
  const auto narrow = [&](void (Plateaus::*attempt)(double), const Buffer<double>& bounds) {
    for (double change = limit / 1e4; change > roundoff && !run.stop_reason();) {
      if (plateaus.gap(bounds) < 0.9 * limit) return;
      (plateaus.*attempt)(change);
      change *= std::clamp(0.2 * limit / plateaus.gap(bounds), 1e-3, 0.2);
    }
  };
  narrow(&Plateaus::raise_lower, answer.lower);
  narrow(&Plateaus::drop_upper, answer.upper);
  parallel_for(problem.model().state_count(),
               [&](State s) { answer.estimate(s, answer.value[s]); });
}

}  // namespace bellmax
