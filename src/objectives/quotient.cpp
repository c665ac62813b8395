#include "objectives/quotient.hpp"

#include "graph/reachability.hpp"
#include "solvers/fixed_point.hpp"

namespace bellmax {

std::span<const State> Quotient::members(State state) const {
  const State group = merged().of(leaders_[state]);
  return group == no_state ? std::span(&leaders_[state], 1) : merged().groups[group];
}

void Quotient::number_states() {
  const auto leader = [&](State state) {
    return merged().of(state) == no_state ? state : merged().groups[merged().of(state)].front();
  };
  index_.resize(graph_.state_count());
  for (const State state : graph_.states()) {
    if (!reduction_.open[state] || leader(state) != state) continue;
    index_[state] = static_cast<State>(leaders_.size());
    leaders_.push_back(state);
  }
  const auto win = static_cast<State>(leaders_.size());
  parallel_for(graph_.state_count(), [&](State state) {
    if (!reduction_.open[state]) {
      index_[state] = !reduction_.winning.empty() && reduction_.winning[state] ? win : win + 1;
    } else if (leader(state) != state) {
      index_[state] = index_[leader(state)];
    }
  });
}

template <class Take>
void Quotient::choices_of(State state, const Take& take) const {
  if (state >= leaders_.size()) {
    if (state == leaders_.size()) take(Extract::added);
    return;
  }
  for (const State member : members(state)) {
    for (const Choice choice : graph_.choices(member)) {
      const bool usable = reduction_.usable.empty() || reduction_.usable[choice];
      if (usable && !merged().holds(choice)) take(choice);
    }
  }
  if (reduction_.may_stay && merged().of(leaders_[state]) != no_state) take(Extract::added);
}

Quotient::Quotient(const Problem& whole, Graph& graph, Reduction reduction)
    : graph_(graph), reduction_(std::move(reduction)), problem_(whole) {
  number_states();
  const auto open = static_cast<State>(leaders_.size());
  model_ = extract(
      graph, open + 2, [&](State state, const auto& take) { choices_of(state, take); },
      [&](State state) { return index_[state]; });
  rewards_ = whole.rewards.empty() ? Buffer<double>(model_.origin.size(), 0.0)
                                   : model_.select(whole.rewards);
  rewards_.back() = reduction_.prize;
  if (!whole.guess.empty()) {
    guess_ = tabulate(open + 2, [&](State s) { return s < open ? whole.guess[leaders_[s]] : 0; });
  }
  problem_.equation.transitions = model_.transitions();
  problem_.equation.may_loop = reduction_.may_loop;
  problem_.rewards = rewards_;
  problem_.guess = guess_;
  problem_.place = [this, &whole](State state) { return whole.place(leaders_[state]); };
}

Answer Quotient::solve(Run& run) const {
  return solve_fixed_point(problem_.equation, rewards_, problem_.tolerance, problem_.guess, run);
}

void Quotient::set_stay_rewards(std::span<const double> rewards) {
  parallel_for(leaders_.size(), [&](std::size_t state) {
    const State group = merged().of(leaders_[state]);
    if (group != no_state) rewards_[model_.state_offsets[state + 1] - 1] = rewards[group];
  });
}

void Quotient::lift_policy(State state, Action action, std::span<const Action> staying,
                           std::span<Action> policy, Mask& exits) const {
  const Choice chosen = model_.origin[model_.transitions().choice(state, action)];
  for (const State member : members(state)) {
    const auto [first, last] = graph_.choices(member);
    if (chosen >= first && chosen < last) {
      policy[member] = graph_.action(member, chosen);
      exits[member] = members(state).size() > 1;
    } else if (chosen == Extract::added) {
      const bool* inside = merged().inside.data() + first;
      const auto first_inside = std::find(inside, inside + (last - first), true) - inside;
      policy[member] = staying.empty() ? static_cast<Action>(first_inside) : staying[member];
    }
  }
}

void Quotient::lift(const Answer& part, Answer& whole, std::span<const Action> staying) const {
  parallel_for(graph_.state_count(), [&](State state) {
    if (!reduction_.open[state]) return;
    whole.value[state] = part.value[index_[state]];
    whole.lower[state] = part.lower[index_[state]];
    whole.upper[state] = part.upper[index_[state]];
  });
  Mask exits(graph_.state_count(), false);
  parallel_for(static_cast<State>(leaders_.size()), [&](State state) {
    lift_policy(state, part.policy[state], staying, whole.policy, exits);
  });
  if (any(exits)) add_possible(graph_, exits, merged().inside, whole.policy);
  whole.at_precision_limit = whole.at_precision_limit || part.at_precision_limit;
}

}  // namespace bellmax
