#include "support/oracle.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace bellmax::test {
namespace {

using Matrix = std::vector<Values>;
constexpr Real endless = std::numeric_limits<Real>::infinity();
constexpr Real undefined = std::numeric_limits<Real>::quiet_NaN();
constexpr Real negligible = 1e-13L;

bool decided(const Query& query, State state) {
  return !query.target.empty() && (query.target[state] || query.avoid[state]);
}

void add_row(const Transitions& model, Choice choice, Real weight, Values& row) {
  Real sum = 0;
  for (const Offset i : model.row(choice)) sum += model.probabilities[i];
  for (const Offset i : model.row(choice)) {
    row[model.successors[i]] += weight * model.probabilities[i] / sum;
  }
}

// Solves x = constant + P x on the `free` states; elsewhere x = constant.
Values solve_linear(Matrix p, Values x, const std::vector<bool>& free) {
  const std::size_t n = x.size();
  for (std::size_t s = 0; s < n; ++s) {
    for (std::size_t t = 0; t < n; ++t) p[s][t] = (s == t ? 1 : 0) - (free[s] ? p[s][t] : 0);
  }
  for (std::size_t pivot = 0; pivot < n; ++pivot) {
    for (std::size_t s = 0; s < n; ++s) {
      const Real factor = s == pivot ? 0 : p[s][pivot] / p[pivot][pivot];
      for (std::size_t t = 0; t < n; ++t) p[s][t] -= factor * p[pivot][t];
      x[s] -= factor * x[pivot];
    }
  }
  for (std::size_t s = 0; s < n; ++s) x[s] /= p[s][s];
  return x;
}

class ExactChain {
 public:
  ExactChain(const Model& model, std::span<const double> weights, const Query& query)
      : query_(query), n_(model.state_count()), p_(n_, Values(n_)), rewards_(n_) {
    const Transitions rows = model.transitions();
    for (const State s : rows.states()) {
      if (rows.terminal(s) || decided(query, s)) {
        p_[s][s] = 1;
        continue;
      }
      Real sum = 0;
      for (const Choice c : rows.choices(s)) sum += weights[c];
      for (const Choice c : rows.choices(s)) {
        add_row(rows, c, weights[c] / sum, p_[s]);
        rewards_[s] += weights[c] * static_cast<Real>(model.data().rewards[0].per_choice[c]);
      }
      rewards_[s] /= sum;
    }
    reaches_.assign(n_, std::vector<bool>(n_));
    for (State s = 0; s < n_; ++s) {
      for (State t = 0; t < n_; ++t) reaches_[s][t] = s == t || p_[s][t] > 0;
    }
    for (State via = 0; via < n_; ++via) {
      for (State s = 0; s < n_; ++s) {
        for (State t = 0; t < n_; ++t) {
          reaches_[s][t] = reaches_[s][t] || (reaches_[s][via] && reaches_[via][t]);
        }
      }
    }
  }

  [[nodiscard]] bool recurrent(State s) const {
    for (State t = 0; t < n_; ++t) {
      if (reaches_[s][t] && !reaches_[t][s]) return false;
    }
    return true;
  }

  // The reward of a round trip from `home`, over its length.
  [[nodiscard]] Real gain(State home) const {
    std::vector<bool> away = reaches_[home];
    away[home] = false;
    const auto trip = [&](Values pay) {
      Real total = pay[home];
      for (State s = 0; s < n_; ++s) pay[s] = away[s] ? pay[s] : 0;
      const Values back = solve_linear(p_, pay, away);
      for (State s = 0; s < n_; ++s) total += p_[home][s] * back[s];
      return total;
    };
    const Real mean = trip(rewards_) / trip(Values(n_, 1));
    return std::abs(mean) < negligible ? 0 : mean;
  }

  [[nodiscard]] bool pays(State home) const {
    for (State s = 0; s < n_; ++s) {
      if (reaches_[home][s] && rewards_[s] != 0) return true;
    }
    return false;
  }

  [[nodiscard]] Values values() const {
    if (query_.objective == Objective::discounted) {
      Matrix discounted = p_;
      for (Values& row : discounted) {
        for (Real& p : row) p *= query_.discount;
      }
      return solve_linear(discounted, rewards_, std::vector<bool>(n_, true));
    }
    const bool paid =
        query_.objective == Objective::total || query_.objective == Objective::reach_reward;
    std::vector<bool> transient(n_);
    Values constant(n_);
    Values infinite(n_);
    for (State s = 0; s < n_; ++s) {
      transient[s] = !recurrent(s);
      constant[s] = transient[s] ? (paid ? rewards_[s] : 0) : at_the_end(s);
      if (std::isfinite(constant[s])) continue;
      for (State from = 0; from < n_; ++from) infinite[from] += reaches_[from][s] ? constant[s] : 0;
      constant[s] = 0;
    }
    Values values = solve_linear(p_, constant, transient);
    for (State s = 0; s < n_; ++s) values[s] += infinite[s];
    return values;
  }

 private:
  [[nodiscard]] Real at_the_end(State s) const {
    if (query_.objective == Objective::reach) return query_.target[s] ? 1 : 0;
    if (query_.objective == Objective::reach_reward) return query_.target[s] ? 0 : endless;
    if (query_.objective == Objective::average || !pays(s)) return gain(s);
    return gain(s) == 0 ? undefined : gain(s) * endless;
  }

  const Query& query_;
  State n_;
  Matrix p_;
  Values rewards_;
  std::vector<std::vector<bool>> reaches_;
};

std::vector<double> weights_of(const Transitions& model, std::span<const Action> policy) {
  std::vector<double> weights(model.choice_count());
  for (const State s : model.states()) {
    if (!model.terminal(s)) weights.at(model.choice(s, policy[s])) = 1;
  }
  return weights;
}

template <class Visit>
void for_each_policy(const Transitions& model, const Visit& visit) {
  std::vector<Action> policy(model.state_count(), 0);
  for (State carry = 0; carry < model.state_count();) {
    visit(policy);
    for (carry = 0; carry < model.state_count(); ++carry) {
      if (++policy[carry] < static_cast<Action>(model.choices(carry).size())) break;
      policy[carry] = 0;
    }
  }
}

// A cycle among the states that can reach the target surely lets a minimiser gain without limit.
void judge_cycles(const Model& model, const Query& query, Optimum& optimum) {
  const Transitions rows = model.transitions();
  for_each_policy(rows, [&](const std::vector<Action>& policy) {
    const ExactChain chain(model, weights_of(rows, policy), query);
    for (const State s : rows.states()) {
      if (!chain.recurrent(s) || !chain.pays(s) || std::isinf(optimum.values[s])) continue;
      optimum.must_refuse = optimum.must_refuse || chain.gain(s) < 0;
      optimum.may_refuse = optimum.may_refuse || chain.gain(s) == 0;
    }
  });
}

}  // namespace

Values evaluate_exactly(const Model& model, std::span<const double> weights, const Query& query) {
  return ExactChain(model, weights, query).values();
}

Values evaluate_exactly(const Model& model, std::span<const Action> policy, const Query& query) {
  return evaluate_exactly(model, weights_of(model.transitions(), policy), query);
}

Values induce_exactly(const Model& model, const std::vector<std::vector<Action>>& schedule,
                      const Query& query) {
  const Transitions rows = model.transitions();
  const Real sign = query.direction == Direction::maximize ? 1 : -1;
  Values values(rows.state_count());
  for (State s = 0; s < query.target.size(); ++s) values[s] = query.target[s] ? 1 : 0;
  for (std::int64_t step = query.horizon; step-- > 0;) {
    Values next = values;
    for (const State s : rows.states()) {
      if (rows.terminal(s) || decided(query, s)) continue;
      Real best = -endless;
      for (const Choice c : rows.choices(s)) {
        if (!schedule.empty() && rows.action(s, c) != schedule[step][s]) continue;
        Values row(values.size());
        add_row(rows, c, query.discount, row);
        Real worth = query.target.empty() ? model.data().rewards[0].per_choice[c] : 0;
        for (const State t : rows.states()) worth += row[t] * values[t];
        best = std::max(best, sign * worth);
      }
      next[s] = sign * best;
    }
    values = next;
  }
  return values;
}

Optimum optimise_exactly(const Model& model, const Query& query) {
  if (query.objective == Objective::horizon) return {induce_exactly(model, {}, query)};
  const Real sign = query.direction == Direction::maximize ? 1 : -1;
  Optimum optimum{Values(model.state_count(), -sign * endless)};
  std::vector<bool> spoilt(model.state_count());
  for_each_policy(model.transitions(), [&](const std::vector<Action>& policy) {
    const Values values = evaluate_exactly(model, policy, query);
    for (State s = 0; s < values.size(); ++s) {
      if (std::isnan(values[s])) spoilt[s] = true;
      if (sign * values[s] > sign * optimum.values[s]) optimum.values[s] = values[s];
    }
  });
  for (State s = 0; s < spoilt.size(); ++s) {
    optimum.must_refuse = optimum.must_refuse || (spoilt[s] && optimum.values[s] != sign * endless);
  }
  if (query.objective == Objective::reach_reward && sign < 0) judge_cycles(model, query, optimum);
  return optimum;
}

}  // namespace bellmax::test
