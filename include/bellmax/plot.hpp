#pragma once

#include <string>

#include <bellmax/pomdp.hpp>

namespace [[gnu::visibility("default")]] bellmax {

/// An SVG picture. For a grid: the values as a heat map, the policy as arrows, and its likeliest
/// route from the start. For any other model: the error bound as it closed over time.
[[nodiscard]] std::string plot(const Model& model, const Solution& solution);
/// The two bounds as they closed over time.
[[nodiscard]] std::string plot(const PomdpSolution& solution);

}  // namespace bellmax
