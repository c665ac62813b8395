#pragma once

#include <zlib.h>
#include <zstd.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <bellmax/buffer.hpp>

// libarchive neither checks gzip's checksum nor writes zstd's, so a flipped bit would pass
// unnoticed.
namespace bellmax {

/// Unpacks a gzip file, and passes any other on as it is.
class GzipReader {
 public:
  explicit GzipReader(const std::string& path);

  [[nodiscard]] bool is_packed() const;
  /// The next block; empty at the end, and after an error.
  std::span<const char> next();
  /// Null if there has been none.
  [[nodiscard]] const char* error() const;
  [[nodiscard]] double packed_bytes() const;

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  Buffer<char> block_;
};

class ZstdWriter {
 public:
  using Put = std::function<bool(std::string_view)>;

  explicit ZstdWriter(Put put);
  /// Returns false on failure.
  bool write(std::string_view bytes, bool last = false);

 private:
  Put put_;
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> context_;
  Buffer<char> block_;
};

}  // namespace bellmax
