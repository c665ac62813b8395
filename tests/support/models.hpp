#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <bellmax/model.hpp>

namespace bellmax::test {

struct TestChoice {
  double reward;
  std::vector<std::pair<State, double>> row;
};
using TestState = std::vector<TestChoice>;

ModelData data_of(const std::vector<TestState>& states);
inline Model model_of(const std::vector<TestState>& states) { return Model(data_of(states)); }

/// A file of the repository.
std::string repository_path(const std::string& name);

/// Up to 6 states and 3 actions, rich in free loops, ties, dead ends and mixed signs, with the
/// labels `target` and `avoid`.
Model tiny_model(std::uint64_t seed);

enum class Shape : std::uint8_t { short_rows, long_rows, many_actions, skewed, stencil };

/// Rewards are negative, and every state can reach the terminal last one.
Model shaped_model(Shape shape, State states, std::uint64_t seed);

}  // namespace bellmax::test
