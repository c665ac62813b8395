#pragma once

#include <string>

namespace bellmax {

/// "dir/robot" + ".tra" + ".gz". The last two are in lower case, and may be empty.
struct PathParts {
  std::string stem;
  std::string extension;
  std::string compression;
};

PathParts split_path(const std::string& path);

bool same_file(const std::string& first, const std::string& second);

}  // namespace bellmax
