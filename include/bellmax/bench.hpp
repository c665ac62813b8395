#pragma once

#include <vector>

#include <bellmax/solve.hpp>

namespace [[gnu::visibility("default")]] bellmax {

/// The devices that can be used here, fastest first.
[[nodiscard]] std::vector<Device> available_devices();

/// The least time that a full Bellman backup took on `device`, with no choice skipped, over about
/// `budget` seconds of tries.
[[nodiscard]] double seconds_per_sweep(const Model& model, Device device, double budget = 0.5);

}  // namespace bellmax
