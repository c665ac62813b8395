#pragma once

#include <span>
#include <string>

#include <bellmax/model.hpp>

namespace bellmax {

/// Adds up the state, choice and transition parts of one reward. It is stored for each
/// transition only if it differs within some row.
class RewardBuilder {
 public:
  RewardBuilder(const Transitions& model, std::string name)
      : model_(model), reward_{std::move(name), Buffer<double>(model.choice_count(), 0.0), {}} {}

  void add_to_state(State state, double reward) {
    for (const Choice choice : model_.choices(state)) reward_.per_choice[choice] += reward;
  }
  void add_to_choice(Choice choice, double reward) { reward_.per_choice[choice] += reward; }
  /// One reward for each transition of the choice.
  void add_to_row(Choice choice, std::span<const double> rewards);

  Reward finish() &&;

 private:
  Transitions model_;
  Reward reward_;
};

}  // namespace bellmax
