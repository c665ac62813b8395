#pragma once

#include <cmath>
#include <cstdint>

#include <bellmax/transitions.hpp>

#include "support/random.hpp"

// A family is plain data with a pure function, `emit(state, sink)`, so that any thread or device
// can build any part of the very same model. For each choice it calls `sink.add(successor,
// weight)` for the transitions and then `sink.close(reward)`; `close_scaled` first divides the
// weights by their sum. Where `Sink::counts_only`, only the numbers of calls matter.
namespace bellmax {

/// A short row that keeps its successors sorted and adds up repeats.
template <int Capacity>
class ShortRow {
 public:
  BELLMAX_HOST_DEVICE void add(State successor, double probability) {
    if (probability == 0) return;
    int at = 0;
    while (at < size_ && entries_[at].successor < successor) ++at;
    if (at < size_ && entries_[at].successor == successor) {
      entries_[at].probability += probability;
      return;
    }
    for (int i = size_++; i > at; --i) entries_[i] = entries_[i - 1];
    entries_[at] = {successor, probability};
  }

  template <class Sink>
  BELLMAX_HOST_DEVICE void emit(Sink& sink, double reward) const {
    for (int i = 0; i < size_; ++i) sink.add(entries_[i].successor, entries_[i].probability);
    sink.close(reward);
  }

 private:
  struct Entry {
    State successor;
    double probability;
  };
  Entry entries_[Capacity]{};
  int size_ = 0;
};

/// Random successors, drawn with replacement, with flat Dirichlet probabilities.
struct Garnet {
  State states;
  std::uint32_t actions;
  std::uint32_t branching;
  State window;  ///< Successors lie among this many states around the state itself.
  std::uint64_t seed;
  bool normal_rewards;  ///< Standard normal; otherwise uniform in (0, 1).
  /// If positive, `actions` and `branching` are the caps of Pareto draws with this exponent.
  double tail = 0;

  template <class Sink>
  BELLMAX_HOST_DEVICE void emit(State state, Sink& sink) const {
    Random shape(seed, 2 * std::uint64_t{state});
    Random random(seed, 2 * std::uint64_t{state} + 1);
    const State half = window / 2;
    const State nearest = state < half ? 0 : state - half;
    const State first = nearest < states - window ? nearest : states - window;
    for (std::uint32_t action = draw_count(shape, 1, actions); action > 0; --action) {
      for (std::uint32_t i = draw_count(shape, 2, branching); i > 0; --i) {
        if constexpr (Sink::counts_only) {
          sink.add(0, 0);
        } else {
          const State successor = first + random.below(window);
          sink.add(successor, -std::log(random.uniform()));
        }
      }
      sink.close_scaled(Sink::counts_only ? 0 : draw_reward(random));
    }
  }

 private:
  BELLMAX_HOST_DEVICE std::uint32_t draw_count(Random& random, double least,
                                               std::uint32_t most) const {
    if (tail == 0) return most;
    return static_cast<std::uint32_t>(smaller(least * std::pow(random.uniform(), -1 / tail), most));
  }

  BELLMAX_HOST_DEVICE double draw_reward(Random& random) const {
    const double first = random.uniform();
    if (!normal_rewards) return first;
    constexpr double full_turn = 6.283185307179586;
    return std::sqrt(-2 * std::log(first)) * std::cos(full_turn * random.uniform());
  }
};

/// Order stock, meet a random demand, and pay for orders, leftovers and lost sales.
struct Inventory {
  State states;  ///< The capacity plus 1.
  State largest_order;
  State largest_demand;
  /// The chance of each demand; the chance of each demand or more; and the cost of holding and
  /// shortage for each stock after the order.
  const double* table;

  template <class Sink>
  BELLMAX_HOST_DEVICE void emit(State state, Sink& sink) const {
    const double* chance = table;
    const double* at_least = chance + largest_demand + 1;
    const double* cost = at_least + largest_demand + 1;
    for (State order = 0; order <= largest_order; ++order) {
      const State stock = order < states - state ? state + order : states - 1;
      const State most = stock < largest_demand ? stock : largest_demand;
      for (State sold = most + 1; sold-- > 0;) {
        const double probability = sold == most ? at_least[sold] : chance[sold];
        if (probability > 0) sink.add(stock - sold, probability);
      }
      sink.close((order > 0 ? 50.0 : 0.0) + order + cost[stock]);
    }
  }
};

/// Two queues in tandem, each with a slow and a fast server.
struct TandemQueue {
  State states;
  State side;

  template <class Sink>
  BELLMAX_HOST_DEVICE void emit(State state, Sink& sink) const {
    constexpr double all_rates = 4.2;
    const State first = state / side;
    const State second = state % side;
    for (int action = 0; action < 4; ++action) {
      const double first_rate = action % 2 == 0 ? 0.8 : 1.6;
      const double second_rate = action / 2 == 0 ? 0.8 : 1.6;
      ShortRow<4> row;
      row.add(first + 1 < side ? state + side : state, 1 / all_rates);
      row.add(first > 0 && second + 1 < side ? state - side + 1 : state, first_rate / all_rates);
      row.add(second > 0 ? state - 1 : state, second_rate / all_rates);
      row.add(state, (3.2 - (first_rate + second_rate)) / all_rates);
      const double effort = first_rate * first_rate + second_rate * second_rate;
      row.emit(sink, (first + 1.5 * second + 5 * effort) / all_rates);
    }
  }
};

/// Let a forest age, at the risk of fire, or cut it.
struct Forest {
  State states;
  double fire;

  template <class Sink>
  BELLMAX_HOST_DEVICE void emit(State age, Sink& sink) const {
    const bool oldest = age + 1 == states;
    ShortRow<2> wait;
    wait.add(0, fire);
    wait.add(oldest ? age : age + 1, 1 - fire);
    wait.emit(sink, oldest ? 4 : 0);
    sink.add(0, 1);
    sink.close(oldest ? 2 : (age > 0 ? 1 : 0));
  }
};

/// A walk along a line, which ends on leaving the last state. Each step costs 1.
struct Line {
  State states;
  double back;  ///< The chance of a step back, when walking; running doubles step and chance.

  template <class Sink>
  BELLMAX_HOST_DEVICE void emit(State state, Sink& sink) const {
    for (State stride = 1; stride <= 2 && state + 1 < states; ++stride) {
      ShortRow<2> row;
      row.add(state < stride ? 0 : state - stride, stride * back);
      row.add(state + stride < states ? state + stride : states - 1, 1 - stride * back);
      row.emit(sink, -1);
    }
  }
};

}  // namespace bellmax
