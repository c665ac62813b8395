#pragma once

#include <span>

#include "graph/graph.hpp"
#include "support/parallel.hpp"

namespace bellmax {

/// Part of a model, renumbered. Probabilities are copied unchanged and never added up, so that
/// an exact statement about the part holds for the whole.
struct Extract {
  static constexpr Choice added = ~Choice{0};

  Buffer<Offset> state_offsets;
  Buffer<Offset> choice_offsets;
  Buffer<State> successors;
  Buffer<double> probabilities;
  Buffer<Choice> origin;  ///< Each choice's number in the whole, or `added`.

  [[nodiscard]] Transitions transitions() const {
    return {state_offsets, choice_offsets, successors, probabilities};
  }
  /// `items` of the whole's choices for those of the part; 0 for added choices.
  [[nodiscard]] Buffer<double> select(std::span<const double> items) const {
    return tabulate(origin.size(),
                    [&](std::size_t c) { return origin[c] == added ? 0.0 : items[origin[c]]; });
  }
  /// The same for `items` of the whole's transitions.
  [[nodiscard]] Buffer<double> select_entries(const Transitions& whole,
                                              std::span<const double> items) const {
    Buffer<double> own(successors.size());
    parallel_for(origin.size(), [&](std::size_t c) {
      for (Offset i = choice_offsets[c]; i < choice_offsets[c + 1]; ++i) {
        own[i] =
            origin[c] == added ? 0 : items[whole.row(origin[c]).first + (i - choice_offsets[c])];
      }
    });
    return own;
  }
};

/// Builds a model of `states` states. `choices_of(state, take)` calls `take(choice)` for each
/// choice of the whole that the new state has; taking `Extract::added` gives it a sure move to
/// the last state. `renumber` maps the whole's states to the new ones.
template <class ChoicesOf, class Renumber>
Extract extract(const Transitions& whole, State states, const ChoicesOf& choices_of,
                const Renumber& renumber) {
  constexpr std::size_t grain = default_grain / 8;
  Extract part;
  part.state_offsets.resize(states + std::size_t{1});
  Buffer<Offset> first_transition(states + std::size_t{1});
  const auto count = [&](State state) {
    Offset choices = 0;
    Offset transitions = 0;
    choices_of(state, [&](Choice choice) {
      ++choices;
      transitions += choice == Extract::added ? 1 : whole.row(choice).size();
    });
    part.state_offsets[state + 1] = choices;
    first_transition[state + 1] = transitions;
  };
  parallel_for(states, count, grain);
  counts_to_offsets(part.state_offsets);
  counts_to_offsets(first_transition);

  part.origin.resize(part.state_offsets.back());
  part.choice_offsets.resize(part.origin.size() + 1);
  part.choice_offsets[0] = 0;
  part.successors.resize(first_transition.back());
  part.probabilities.resize(first_transition.back());
  const auto fill = [&](State state) {
    Offset next_choice = part.state_offsets[state];
    Offset next = first_transition[state];
    choices_of(state, [&](Choice choice) {
      if (choice == Extract::added) {
        part.successors[next] = states - 1;
        part.probabilities[next++] = 1;
      } else {
        for (const Offset i : whole.row(choice)) {
          part.successors[next] = renumber(whole.successors[i]);
          part.probabilities[next++] = whole.probabilities[i];
        }
      }
      part.origin[next_choice] = choice;
      part.choice_offsets[++next_choice] = next;
    });
  };
  parallel_for(states, fill, grain);
  return part;
}

}  // namespace bellmax
