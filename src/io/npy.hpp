#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <bellmax/matrix.hpp>

#include "io/input.hpp"
#include "io/output.hpp"

namespace bellmax {

/// Reads the input's member as a .npy array of any numeric type, converting it to `T`.
template <class T>
Array<T> read_npy(Input& input);
/// The same for a scalar string.
std::string read_npy_text(Input& input);

/// Writes a member `NAME.npy`: a vector, or with `scalar`, its one item.
template <class T>
void write_npy(Output& output, const std::string& name, std::span<const T> items,
               bool scalar = false);

}  // namespace bellmax
