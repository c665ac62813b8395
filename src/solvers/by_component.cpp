#include "solvers/by_component.hpp"

#include <unordered_map>

#include "graph/components.hpp"
#include "graph/extract.hpp"
#include "graph/reachability.hpp"
#include "solvers/direct.hpp"
#include "solvers/ordering.hpp"
#include "solvers/race.hpp"
#include "solvers/sweeper.hpp"

namespace bellmax {
namespace {

constexpr std::size_t largest_small = 48;

// A component as an equation of its own. What lies outside it is one terminal state, whose worth
// goes into the rewards.
struct Part {
  Buffer<State> members;
  Extract model;
  Buffer<double> rewards;
  std::unique_ptr<Method> method;
};

class ByComponent final : public Method {
 public:
  ByComponent(const Equation& equation, Run& run)
      : equation_(equation), model_(equation.transitions), run_(run) {}

  void start(std::span<const double> rewards, std::span<const double> guess) override {
    if (components_.size() == 0) {
      components_ = strong_components(model_);
      run_.spend(Algorithm::automatic, 4.0 * static_cast<double>(model_.size()));
    }
    rewards_ = rewards;
    warm_ = !guess.empty();
    values_ = warm_ ? Buffer<double>(guess) : Buffer<double>(model_.state_count(), 0.0);
    next_ = 0;
    part_.reset();
    pass_goal_.reset();
    verdict_ = Verdict::reached;
  }

  Outcome advance(const Goal& goal, double until) override {
    for (;;) {
      if (!pass_goal_) pass_goal_ = goal_for_states(goal);
      if (const Outcome outcome = pass(*pass_goal_, until); outcome.verdict == Verdict::paused) {
        return outcome;
      }
      // The scale that the tolerance refers to is known only now.
      const Goal again = goal_for_states(goal);
      if (again.tolerance.limit >= pass_goal_->tolerance.limit / 2) return {verdict_};
      pass_goal_ = again;
      next_ = 0;
    }
  }

  void read(std::span<double> values) override {
    if (part_) collect(*part_);
    parallel_copy<double>(values_, values);
  }

 private:
  // A bound for all states at once needs every state's change to be small in absolute terms.
  [[nodiscard]] Goal goal_for_states(const Goal& goal) const {
    if (!goal.extrapolate) return goal;
    const auto seen = parallel_reduce<Change>(model_.state_count(), [&](Change& change, State s) {
      change.add(values_[s], values_[s], 1);
    });
    const double scale = warm_ ? goal.least_scale(seen) : 1;
    return {{goal.tolerance.limit * scale / (4 * (goal.horizon + 1)), 1, true}, goal.row_error};
  }

  Outcome pass(const Goal& goal, double until) {
    constexpr double work_between_checks = 1e6;
    double work = 0;
    for (; next_ < components_.size(); ++next_) {
      const std::span<const State> members = components_[next_];
      if (members.size() == 1) {
        settle(members[0]);
        work += 10 + 2 * static_cast<double>(model_.rows(members[0]).size());
        if (work < work_between_checks) continue;
      } else {
        if (!part_) {
          open(members);
          // Having paid for the part, go far enough to see how it does.
          until = larger(until,
                         run_.work() + 8.0 * static_cast<double>(part_->model.successors.size()));
        }
        const Outcome outcome = part_->method->advance(goal, until);
        if (outcome.verdict == Verdict::paused) return outcome;
        if (outcome.verdict == Verdict::reached) iterated_ = true;
        collect(*part_);
        part_.reset();
      }
      run_.spend(Algorithm::gauss_seidel, std::exchange(work, 0));
      if (run_.stopped() || run_.work() >= until) {
        ++next_;
        if (next_ == components_.size()) break;
        return {Verdict::paused, run_.work() * (components_.size() - next_) / next_};
      }
    }
    run_.spend(Algorithm::gauss_seidel, work, 1);
    verdict_ = std::exchange(iterated_, false) ? Verdict::reached : Verdict::stalled;
    warm_ = true;
    return {verdict_};
  }

  void settle(State state) {
    double best = model_.terminal(state) ? 0 : -infinity;
    for (const Choice choice : model_.choices(state)) {
      double sum = 0;
      double away = 0;
      bool loops = false;
      for (const Offset i : model_.row(choice)) {
        if (model_.successors[i] == state) [[unlikely]] {
          loops = true;
          continue;
        }
        sum += model_.probabilities[i] * values_[model_.successors[i]];
        away += model_.probabilities[i];
      }
      best = larger(best, loops ? without_self_loop(rewards_[choice], equation_.discount, sum, away)
                                : rewards_[choice] + equation_.discount * sum);
    }
    values_[state] = best;
  }

  void open(std::span<const State> members) {
    const bool small = members.size() <= largest_small;
    if (const auto kept = large_parts_.find(next_); kept != large_parts_.end()) {
      part_ = kept->second;
    }
    const bool fresh = !part_;
    if (fresh) {
      part_ = std::make_shared<Part>();
      part_->members = Buffer<State>(members);
      if (!small) large_parts_.emplace(next_, part_);
    }
    Part& part = *part_;
    const auto count = static_cast<State>(members.size());
    if (local_.empty()) local_ = Buffer<State>(model_.state_count(), no_state);
    number(part.members);
    if (fresh) build(part, small);
    part.rewards = tabulate(static_cast<Choice>(part.model.origin.size()), [&](Choice choice) {
      const std::span<const State> inside = part.model.transitions().successors_of(choice);
      if (std::ranges::find(inside, count) == inside.end()) {
        return rewards_[part.model.origin[choice]];
      }
      double outside = 0;
      for (const Offset i : model_.row(part.model.origin[choice])) {
        const State next = model_.successors[i];
        if (local_[next] == no_state) outside += model_.probabilities[i] * values_[next];
      }
      return rewards_[part.model.origin[choice]] + equation_.discount * outside;
    });
    parallel_for(count, [&](State i) { local_[part.members[i]] = no_state; });
    const auto guess = [&](State i) { return i < count ? values_[part.members[i]] : 0; };
    part.method->start(part.rewards, tabulate(warm_ ? count + 1 : 0, guess));
    run_.spend(Algorithm::automatic,
               2000 + (fresh ? 12.0 : 2.0) * static_cast<double>(part.model.successors.size()));
  }

  void build(Part& part, bool small) {
    const auto count = static_cast<State>(part.members.size());
    const bool in_layers = !small && !nearly_acyclic(part.members);
    if (in_layers) order_from_exits(part.members);
    part.model = extract(
        model_, count + 1,
        [&](State i, const auto& take) {
          if (i == count) return;
          for (const Choice choice : model_.choices(part.members[i])) take(choice);
        },
        [&](State next) { return std::min(local_[next], count); });
    Equation equation = equation_;
    equation.transitions = part.model.transitions();
    if (small || is_banded(equation.transitions)) {
      part.method = make_direct(equation, run_);
      return;
    }
    const auto size = static_cast<double>(equation.transitions.size());
    part.method = std::make_unique<Race>(
        std::vector<Race::Entry>{
            {make_ordered_gauss_seidel(equation, run_, in_layers), 30 * size, false},
            {make_direct(equation, run_), 40 * size + 200.0 * count, true}},
        count + 1, run_);
  }

  void number(std::span<const State> members) {
    parallel_for(static_cast<State>(members.size()), [&](State i) { local_[members[i]] = i; });
  }

  // Whether, in the order in which the search left them, few transitions lead to later members,
  // and these close long cycles. Short steps back are the mark of layers.
  [[nodiscard]] bool nearly_acyclic(std::span<const State> members) const {
    const std::size_t stride = 1 + members.size() / 1024;
    double all = 0;
    double against = 0;
    std::size_t farthest = 0;
    for (std::size_t i = 0; i < members.size(); i += stride) {
      for (const Offset edge : model_.rows(members[i])) {
        const State next = local_[model_.successors[edge]];
        all += model_.probabilities[edge];
        if (next <= i || next == no_state) continue;
        against += model_.probabilities[edge];
        farthest = std::max(farthest, next - i);
      }
    }
    return against < 0.25 * all && (against < 0.02 * all || farthest > members.size() / 64);
  }

  // Value flows in from the exits or, where there are none, from the best rewards.
  void order_from_exits(Buffer<State>& members) {
    sort_states(members, model_.state_count());
    const auto count = static_cast<State>(members.size());
    number(members);
    const auto best_reward = tabulate(count, [&](State i) {
      double best = -infinity;
      for (const Choice choice : model_.choices(members[i])) best = larger(best, rewards_[choice]);
      return best;
    });
    Mask seen = tabulate(count, [&](State i) {
      const auto [first, last] = model_.rows(members[i]);
      return std::any_of(&model_.successors[first], model_.successors.data() + last,
                         [&](State next) { return local_[next] == no_state; });
    });
    if (!any(seen)) {
      const double top = *std::max_element(best_reward.begin(), best_reward.end());
      seen = tabulate(count, [&](State i) { return best_reward[i] == top; });
    }
    Buffer<State> order;
    for (State i = 0; i < count; ++i) {
      if (seen[i]) order.push_back(members[i]);
    }
    for (std::size_t i = 0; i < order.size() && order.size() < count; ++i) {
      for (const Choice choice : model_.leading_to(order[i])) {
        const State from = model_.owner(choice);
        if (local_[from] != no_state && !std::exchange(seen[local_[from]], true)) {
          order.push_back(from);
        }
      }
    }
    members = std::move(order);
    number(members);
  }

  void collect(Part& part) {
    Buffer<double> values(part.members.size() + 1);
    part.method->read(values);
    parallel_for(part.members.size(), [&](std::size_t i) { values_[part.members[i]] = values[i]; });
  }

  Equation equation_;
  Graph model_;
  Run& run_;
  Groups components_;
  Buffer<State> local_;  // a state's number in the part being opened; `no_state` otherwise
  std::unordered_map<State, std::shared_ptr<Part>> large_parts_;

  std::span<const double> rewards_;
  Buffer<double> values_;
  bool warm_ = false;
  std::optional<Goal> pass_goal_;
  State next_ = 0;
  std::shared_ptr<Part> part_;  // of component `next_`, once opened
  bool iterated_ = false;       // some part of this pass could be solved more exactly
  Verdict verdict_ = Verdict::reached;
};

}  // namespace

std::unique_ptr<Method> make_by_component(const Equation& equation, Run& run) {
  return std::make_unique<ByComponent>(equation, run);
}

}  // namespace bellmax
