#pragma once

#include <string>

#include <bellmax/model.hpp>

namespace bellmax {

std::string name_of_state(const ModelData& data, State state);

/// The name as the source gave it: possibly empty, and not always unique within its state.
inline std::string_view given_action_name(const ModelData& data, Choice choice) {
  return data.action_of_choice.empty() ? "" : data.action_names[data.action_of_choice[choice]];
}

/// "FILE: state 'a', action 'b'", to open a message.
std::string place_of(const ModelData& data, State state, Choice choice);

/// The reward of that name or, if `wanted` is empty, the only one. Fails if there is none.
const Reward& find_reward(const ModelData& data, const std::string& wanted);

/// "FILE: ", or nothing for a model without a source.
std::string source_prefix(const ModelData& data);

}  // namespace bellmax
