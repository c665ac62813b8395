#pragma once

#include <string>
#include <vector>

#include <bellmax/model.hpp>

#include "io/lines.hpp"

namespace bellmax {

struct ExplicitModel {
  ModelData data;
  bool prism;  ///< Otherwise Storm's dialect.
  bool chain;  ///< Its lines have no choice number.
};

/// Moves to the next line of data; false at the end, or before the heading of the next section.
bool next_in_section(Lines& lines);

/// Adds the labels and rewards of the sections left in `lines`, and of the files in `parts`.
void read_explicit_parts(ExplicitModel& model, Lines& lines, const std::vector<std::string>& parts);

}  // namespace bellmax
