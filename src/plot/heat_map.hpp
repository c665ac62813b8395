#pragma once

#include <string>

#include <bellmax/solve.hpp>

namespace bellmax {

/// The model must be a grid.
std::string draw_heat_map(const std::string& title, const Model& model, const Solution& solution);

}  // namespace bellmax
