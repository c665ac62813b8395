#include "io/path.hpp"

#include <filesystem>

#include "support/text.hpp"

namespace bellmax {

PathParts split_path(const std::string& path) {
  PathParts parts{path, {}, {}};
  const auto take_extension = [&] {
    const std::string extension = std::filesystem::path(parts.stem).extension().string();
    parts.stem.resize(parts.stem.size() - extension.size());
    return lowercase(extension);
  };
  parts.extension = take_extension();
  for (const char* compression : {".gz", ".xz", ".zst", ".bz2", ".zip"}) {
    if (parts.extension != compression) continue;
    parts.compression = compression;
    parts.extension = take_extension();
    break;
  }
  if (parts.extension == ".tar") {
    parts.compression.insert(0, parts.extension);
    parts.extension = take_extension();
  }
  return parts;
}

bool same_file(const std::string& first, const std::string& second) {
  std::error_code ignored;
  return std::filesystem::equivalent(first, second, ignored);
}

}  // namespace bellmax
