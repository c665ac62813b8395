#pragma once

#include <string>
#include <vector>

namespace bellmax {

/// A quantity that holds each value until the next.
struct Series {
  std::string name;
  std::vector<double> seconds;
  std::vector<double> values;  ///< Those that the scale cannot show are left out.
};

enum class Scale : bool { linear, logarithmic };

std::string draw_chart(const std::string& title, std::vector<Series> lines, Scale scale);

}  // namespace bellmax
