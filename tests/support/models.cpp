#include "support/models.hpp"

#include <cstdlib>

#include "support/random.hpp"

namespace bellmax::test {
namespace {

void normalise(TestChoice& choice) {
  double sum = 0;
  for (const auto& [next, weight] : choice.row) sum += weight;
  for (auto& [next, weight] : choice.row) weight /= sum;
}

std::pair<unsigned, unsigned> actions_and_length(Shape shape, State state, Random& random) {
  switch (shape) {
    case Shape::short_rows:
      return {1 + random.below(4), 1 + random.below(5)};
    case Shape::long_rows:
      return {2, 20 + random.below(150)};
    case Shape::many_actions:
      return {10 + random.below(40), 1 + random.below(3)};
    default:
      if (state == 3) return {2, 2500};
      if (state == 5) return {1100, 2};
      if (state == 7) return {60, 40};
      return {1 + random.below(3), 1U << random.below(1 + random.below(7))};
  }
}

}  // namespace

ModelData data_of(const std::vector<TestState>& states) {
  ModelData data{.state_offsets = {0}, .choice_offsets = {0}};
  Buffer<double>& rewards = data.rewards.emplace_back().per_choice;
  for (const TestState& state : states) {
    for (const TestChoice& choice : state) {
      for (const auto& [next, probability] : choice.row) {
        data.successors.push_back(next);
        data.probabilities.push_back(probability);
      }
      rewards.push_back(choice.reward);
      data.choice_offsets.push_back(data.successors.size());
    }
    data.state_offsets.push_back(rewards.size());
  }
  return data;
}

std::string repository_path(const std::string& name) {
  const char* moved = std::getenv("BELLMAX_REPOSITORY");
  return std::string(moved != nullptr ? moved : BELLMAX_REPOSITORY) + "/" + name;
}

Model tiny_model(std::uint64_t seed) {
  Random random(seed, 0);
  const State count = 1 + random.below(6);
  const unsigned signs = random.below(4);  // only gains, only losses, or twice both
  const bool dyadic = random.below(2) == 0;
  std::vector<TestState> states(count);
  for (TestState& state : states) {
    if (random.below(5) == 0) continue;
    for (unsigned action = random.below(3); action < 3; ++action) {
      if (!state.empty() && random.below(8) == 0) {
        state.push_back(state.back());
        continue;
      }
      const double size = random.below(5) < 2 ? 0 : 1 + random.below(3);
      const bool loses = signs == 1 || (signs > 1 && random.below(3) > 0);
      TestChoice choice{loses ? 0 - size : size, {}};
      const unsigned length = 1 + random.below(1 + random.below(3));
      for (unsigned i = 0; i < length; ++i) {
        choice.row.emplace_back(random.below(count),
                                dyadic ? (i == 2 ? 2 : 1) : 1 + random.below(9));
      }
      normalise(choice);
      state.push_back(choice);
    }
  }
  ModelData data = data_of(states);
  data.labels = {{"target", {random.below(count)}}, {"avoid", {}}};
  if (random.below(3) == 0) data.labels[1].states.push_back(random.below(count));
  return Model(std::move(data));
}

Model shaped_model(Shape shape, State states, std::uint64_t seed) {
  Random random(seed, 1);
  std::vector<TestState> model(states);
  const State last = states - 1;
  for (State state = 0; state < last; ++state) {
    if (shape == Shape::stencil) {
      const State ahead = std::min(state + 2, last);
      const State behind = state - (state > 0 ? 1 : 0);
      model[state] = {
          {-random.uniform(), {{behind, 0.25}, {state, 0.25}, {ahead, 0.375}, {last, 0.125}}},
          {-random.uniform(), {{0, 0.125}, {state + 1, 0.875}}},
          {-1, {{state, 1}}}};
      continue;
    }
    const auto [actions, length] = actions_and_length(shape, state, random);
    for (unsigned action = 0; action < actions; ++action) {
      TestChoice choice{-0.1 - random.uniform(), {}};
      const bool consecutive = length < states && random.below(4) == 0;
      const State first = random.below(consecutive ? states - length : 1);
      for (unsigned i = 0; i < (action == 1 && shape == Shape::skewed ? 1 : length); ++i) {
        choice.row.emplace_back(consecutive ? first + i : random.below(states), random.uniform());
      }
      if (action == 0) choice.row.emplace_back(last, 0.2 * length);
      normalise(choice);
      model[state].push_back(choice);
    }
  }
  return model_of(model);
}

}  // namespace bellmax::test
