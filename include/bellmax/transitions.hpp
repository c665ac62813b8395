#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace [[gnu::visibility("default")]] bellmax {

using State = std::uint32_t;
using Choice = std::uint32_t;  ///< A state-action pair, numbered across the model.
using Action = std::int32_t;   ///< A choice, numbered within its state.
using Offset = std::uint64_t;

inline constexpr Action no_action = -1;  ///< The action of a terminal state.
inline constexpr std::uint64_t max_states = 0x7FFF'FFF0;
inline constexpr std::uint64_t max_choices = 0xFFFF'FFF0;

/// The numbers first, ..., last - 1, for range-based loops.
template <class T>
struct Indices {
  struct Iterator {
    T index;
    T operator*() const { return index; }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };

  T first;
  T last;

  [[nodiscard]] Iterator begin() const { return {first}; }
  [[nodiscard]] Iterator end() const { return {last}; }
  [[nodiscard]] T size() const { return last - first; }
  [[nodiscard]] bool empty() const { return first == last; }
};

class Halo;

struct Counts {
  State states;
  Offset choices;
  Offset transitions;
};

/// A view of two-level CSR: a state owns choices, and a choice owns a row of transitions.
/// A state without choices is terminal: it stays put and earns nothing.
struct Transitions {
  std::span<const Offset> state_offsets;   ///< states + 1
  std::span<const Offset> choice_offsets;  ///< choices + 1
  std::span<const State> successors;       ///< A row may name a successor more than once.
  std::span<const double> probabilities;   ///< Positive; a row sums to 1, rounding aside.
  const Halo* halo = nullptr;              ///< Only where these are one rank's rows, under mpirun.

  [[nodiscard]] State state_count() const { return static_cast<State>(state_offsets.size() - 1); }
  [[nodiscard]] Choice choice_count() const {
    return static_cast<Choice>(choice_offsets.size() - 1);
  }
  [[nodiscard]] Offset size() const { return successors.size(); }
  [[nodiscard]] Counts counts() const { return {state_count(), choice_count(), size()}; }

  [[nodiscard]] Indices<State> states() const { return {0, state_count()}; }
  [[nodiscard]] Indices<Choice> choices(State state) const {
    return {static_cast<Choice>(state_offsets[state]),
            static_cast<Choice>(state_offsets[state + 1])};
  }
  [[nodiscard]] Choice choice(State state, Action action) const {
    return choices(state).first + static_cast<Choice>(action);
  }
  [[nodiscard]] Action action(State state, Choice choice) const {
    return static_cast<Action>(choice - choices(state).first);
  }
  [[nodiscard]] bool terminal(State state) const { return choices(state).empty(); }
  [[nodiscard]] Indices<Offset> row(Choice choice) const {
    return {choice_offsets[choice], choice_offsets[choice + 1]};
  }
  /// The transitions of all of a state's choices.
  [[nodiscard]] Indices<Offset> rows(State state) const {
    return {choice_offsets[state_offsets[state]], choice_offsets[state_offsets[state + 1]]};
  }
  [[nodiscard]] std::span<const State> successors_of(Choice choice) const {
    return successors.subspan(row(choice).first, row(choice).size());
  }
};

}  // namespace bellmax
