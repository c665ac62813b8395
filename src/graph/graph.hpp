#pragma once

#include <span>

#include <bellmax/buffer.hpp>
#include <bellmax/transitions.hpp>

namespace bellmax {

/// A set of states or of choices.
using Mask = Buffer<bool>;

inline constexpr State no_state = ~State{0};

inline bool any(const Mask& mask) {
  return std::find(mask.begin(), mask.end(), true) != mask.end();
}
inline bool all(const Mask& mask) {
  return std::find(mask.begin(), mask.end(), false) == mask.end();
}
Mask complement(const Mask& mask);

/// Disjoint lists of states.
struct Groups {
  Buffer<State> members;
  Buffer<State> offsets{0};

  [[nodiscard]] State size() const { return static_cast<State>(offsets.size() - 1); }
  std::span<const State> operator[](State group) const {
    return {members.data() + offsets[group], offsets[group + 1] - offsets[group]};
  }
  /// Makes a group of the members pushed since the last call.
  void close() { offsets.push_back(static_cast<State>(members.size())); }
};

/// Transitions that can also be walked backward. The reverse edges are built on first use.
class Graph : public Transitions {
 public:
  explicit Graph(const Transitions& transitions) : Transitions(transitions) {}

  /// The choices that can lead to `state`.
  std::span<const Choice> leading_to(State state) {
    if (entry_offsets_.empty()) reverse();
    return {entries_.data() + entry_offsets_[state],
            entry_offsets_[state + 1] - entry_offsets_[state]};
  }
  /// The state of a choice that `leading_to` has returned.
  [[nodiscard]] State owner(Choice choice) const { return owners_[choice]; }

  [[nodiscard]] Mask terminal_states() const;
  /// The choices of the states in `from`.
  [[nodiscard]] Mask choices_of(const Mask& from) const;

 private:
  void reverse();

  Buffer<Offset> entry_offsets_;
  Buffer<Choice> entries_;
  Buffer<State> owners_;
};

/// Sorts different states, all below `count`; in linear time if they are a fair part of those.
void sort_states(std::span<State> states, State count);

/// Action 0 wherever there is one.
Buffer<Action> first_actions(const Transitions& transitions);

}  // namespace bellmax
