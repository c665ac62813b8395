#pragma once

#include <string>

#include <bellmax/model.hpp>

#include "generators/sinks.hpp"
#include "model/validate.hpp"
#include "support/memory.hpp"
#include "support/parallel.hpp"

namespace bellmax {

/// Refuses a model of about this size if it could not be indexed or held.
inline void check_size(double states, double choices, double transitions,
                       const std::string& source) {
  require_memory(model_bytes(states, choices, transitions) + 8 * states, source + ": the model");
  check_counts(states, choices, source);
}

/// `data` with the CSR arrays and the reward of a family: one pass counts, one writes.
template <class Family>
ModelData build(const Family& family, const std::string& source, ModelData data = {}) {
  const std::size_t grain = std::clamp<std::size_t>(family.states / 256, 1, 4096);
  data.source = source;
  data.state_offsets.resize(family.states + std::size_t{1});
  Buffer<Offset> first_transition(data.state_offsets.size());
  const auto count = [&](State state) {
    CountingSink sink;
    family.emit(state, sink);
    data.state_offsets[state + 1] = sink.choices;
    first_transition[state + 1] = sink.transitions;
  };
  parallel_for(family.states, count, grain);
  counts_to_offsets(data.state_offsets);
  counts_to_offsets(first_transition);
  check_size(0, static_cast<double>(data.state_offsets.back()),
             static_cast<double>(first_transition.back()), source);

  data.rewards.resize(1);
  Buffer<double>& rewards = data.rewards[0].per_choice;
  rewards.resize(data.state_offsets.back());
  data.choice_offsets.resize(rewards.size() + 1);
  data.choice_offsets[0] = 0;
  data.successors.resize(first_transition.back());
  data.probabilities.resize(first_transition.back());
  const auto write = [&](State state) {
    const Offset choice = data.state_offsets[state];
    WritingSink sink{data.choice_offsets.data() + choice + 1, rewards.data() + choice,
                     data.successors.data(), data.probabilities.data(), first_transition[state]};
    family.emit(state, sink);
  };
  parallel_for(family.states, write, grain);
  return data;
}

}  // namespace bellmax
