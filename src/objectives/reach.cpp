#include "graph/reachability.hpp"
#include "objectives/loops.hpp"
#include "objectives/quotient.hpp"
#include "solvers/certificate.hpp"
#include "support/text.hpp"

// The objectives with a target: its probability, and the reward on the way.
namespace bellmax {
namespace {

Mask neither(const Mask& first, const Mask& second) {
  return tabulate(first.size(), [&](std::size_t i) { return !first[i] && !second[i]; });
}

Mask choices_on_the_way(const Graph& graph, const Destination& destination) {
  return graph.choices_of(neither(destination.target, destination.avoid));
}

struct Evasion {
  Mask sure;      // some policy never arrives
  Mask possible;  // some policy may never arrive
};

// Sets `policy` to evade the target in those states.
Evasion find_evasion(Graph& graph, const Destination& destination, std::span<Action> policy) {
  const Mask usable = choices_on_the_way(graph, destination);
  Mask evading = usable;
  Mask may_arrive = destination.target;
  add_unavoidable(graph, may_arrive, evading);
  Evasion evasion{complement(may_arrive), {}};
  parallel_for(graph.state_count(), [&](State state) {
    for (const Choice choice : graph.choices(state)) {
      if (evading[choice]) policy[state] = graph.action(state, choice);
    }
  });
  evasion.possible = evasion.sure;
  add_possible(graph, evasion.possible, usable, policy);
  return evasion;
}

Reduction reduce_most_likely(Graph& graph, const Destination& destination,
                             std::span<Action> policy) {
  Mask usable = choices_on_the_way(graph, destination);
  Mask possible;
  Mask sure = surely_reaching(graph, destination.target, usable, policy, &possible);
  Mask open = neither(complement(possible), sure);
  EndComponents merged = end_components(graph, graph.choices_of(open));
  return {.open = std::move(open), .winning = std::move(sure), .merged = std::move(merged)};
}

Reduction reduce_least_likely(Graph& graph, const Destination& destination,
                              std::span<Action> policy) {
  const Evasion evasion = find_evasion(graph, destination, policy);
  Mask sure = complement(evasion.possible);
  return {.open = neither(evasion.sure, sure), .winning = std::move(sure)};
}

Answer solve_cheapest_ending(const Problem& problem, Graph& graph, Reduction reduction, Run& run);

// A cycle whose costs cancel exactly becomes a free loop under its potential.
Answer solve_level(const Problem& problem, Graph& graph, const Buffer<double>& potential,
                   Run& run) {
  const ShapedRewards shaped(problem.equation, problem.rewards, potential);
  const auto solve_side = [&](double (Rough::*side)() const) {
    const Buffer<double> rewards = tabulate(graph.choice_count(), [&](Choice choice) {
      return (Rough{shaped.values[choice], shaped.errors[choice]}.*side)();
    });
    const Problem side_problem{problem.equation,
                               rewards,
                               {},
                               problem.tolerance.with_limit(problem.tolerance.limit / 4),
                               problem.place};
    return solve_cheapest_ending(side_problem, graph, {.open = complement(graph.terminal_states())},
                                 run);
  };
  Answer answer = solve_side(&Rough::lower);
  answer.widen_to(solve_side(&Rough::upper));
  parallel_for(graph.state_count(), [&](State state) {
    answer.value[state] += potential[state];
    answer.lower[state] = add_down(answer.lower[state], potential[state]);
    answer.upper[state] = add_up(answer.upper[state], potential[state]);
  });
  return answer;
}

// The best of the policies that surely leave the open states. The others are left at 0.
Answer solve_cheapest_ending(const Problem& problem, Graph& graph, Reduction reduction, Run& run) {
  reduction.merged = free_loops(problem, graph, reduction.usable);
  Quotient quotient(problem, graph, std::move(reduction));
  const Problem& inner = quotient.problem();
  Graph reduced(inner.model());
  const std::optional<Loops> loops = find_loops(inner, reduced, run);
  const auto first_of = [&](const Mask& set) {
    return inner.place(static_cast<State>(std::find(set.begin(), set.end(), true) - set.begin()));
  };
  if (loops && any(loops->winning)) {
    fail("{} lies on a cycle of negative total cost, so no policy attains the minimum",
         first_of(loops->winning));
  }
  if (loops && !loops->exactly_level) {
    fail("{} lies on a cycle whose costs cancel to within rounding, so the minimum may not exist",
         first_of(loops->level));
  }
  const Answer part = !loops              ? Answer(reduced)
                      : any(loops->level) ? solve_level(inner, reduced, loops->potential, run)
                                          : quotient.solve(run);
  Answer answer(graph);
  quotient.lift(part, answer);
  return answer;
}

}  // namespace

Answer solve_reach(const Problem& problem, const Destination& destination, Run& run) {
  Graph graph(problem.model());
  Answer answer(graph);
  Reduction reduction = destination.sign > 0
                            ? reduce_most_likely(graph, destination, answer.policy)
                            : reduce_least_likely(graph, destination, answer.policy);
  reduction.prize = destination.sign;
  reduction.may_loop = false;
  parallel_for(graph.state_count(), [&](State state) {
    answer.settle(state, reduction.winning[state] ? destination.sign : 0);
  });
  if (!any(reduction.open)) return answer;
  Quotient quotient(problem, graph, std::move(reduction));
  Answer part = quotient.solve(run);
  part.clamp(smaller(0, destination.sign), larger(0, destination.sign));
  quotient.lift(part, answer);
  return answer;
}

Answer solve_reach_reward(const Problem& problem, const Destination& destination, Run& run) {
  Graph graph(problem.model());
  Answer answer;
  Mask missing;
  if (destination.sign > 0) {
    answer = Answer(graph);
    missing = find_evasion(graph, destination, answer.policy).possible;
    Quotient quotient(problem, graph,
                      {.open = neither(missing, destination.target), .may_loop = false});
    quotient.lift(quotient.solve(run), answer);
  } else {
    Mask usable = choices_on_the_way(graph, destination);
    missing = complement(surely_reaching(graph, destination.target, usable, {}));
    answer = solve_cheapest_ending(
        problem, graph, {.open = neither(missing, destination.target), .usable = std::move(usable)},
        run);
  }
  parallel_for(graph.state_count(), [&](State state) {
    if (destination.target[state]) answer.settle(state, 0);
    if (missing[state]) answer.settle(state, destination.sign * infinity);
  });
  return answer;
}

}  // namespace bellmax
