#pragma once

#include <string>
#include <string_view>

#include <bellmax/model.hpp>

namespace [[gnu::visibility("default")]] bellmax {

/// Builds the model that `spec` describes, such as `garnet:states=1e6,actions=5,seed=1`.
/// The same spec gives the same model on any number of threads.
/// @throws InputError for an unknown family or parameter, or a value out of range.
/// @throws ResourceError, before anything is built, if the model would not fit in memory.
[[nodiscard]] Model generate(std::string_view spec);

/// The same with its rows left unbuilt, unless it is a grid. Such a model can only be solved. On a
/// GPU, a discounted solve then builds the rows in device memory, and they never touch the host.
[[nodiscard]] Model generate_unbuilt(std::string_view spec);

/// Whether `text` is a family's name, alone or followed by a colon.
[[nodiscard]] bool is_generator_spec(std::string_view text);

/// One line for each family, with its parameters and their defaults.
[[nodiscard]] std::string describe_generators();

}  // namespace bellmax
