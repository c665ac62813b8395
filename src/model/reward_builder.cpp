#include "model/reward_builder.hpp"

#include <algorithm>

#include "support/parallel.hpp"

namespace bellmax {

void RewardBuilder::add_to_row(Choice choice, std::span<const double> rewards) {
  if (rewards.empty()) return;
  if (std::ranges::all_of(rewards, [&](double reward) { return reward == rewards[0]; })) {
    return add_to_choice(choice, rewards[0]);
  }
  reward_.per_transition.resize(model_.size(), 0);
  for (std::size_t i = 0; i < rewards.size(); ++i) {
    reward_.per_transition[model_.row(choice).first + i] += rewards[i];
  }
}

Reward RewardBuilder::finish() && {
  if (!reward_.per_transition.empty()) {
    parallel_for(model_.choice_count(), [&](Choice choice) {
      for (const Offset i : model_.row(choice)) {
        reward_.per_transition[i] += reward_.per_choice[choice];
      }
    });
    reward_.per_choice = {};
  }
  return std::move(reward_);
}

}  // namespace bellmax
