#include "io/checksummed.hpp"

#include <cerrno>
#include <cstring>

#include "support/text.hpp"

namespace bellmax {

GzipReader::GzipReader(const std::string& path)
    : file_(gzopen(path.c_str(), "rbe"), gzclose), block_(std::size_t{1} << 18) {
  if (!file_) fail("{}: {}", path, std::strerror(errno));
}

bool GzipReader::is_packed() const { return gzdirect(file_.get()) == 0; }

std::span<const char> GzipReader::next() {
  const int count = gzread(file_.get(), block_.data(), static_cast<unsigned>(block_.size()));
  return {block_.data(), error() == nullptr ? static_cast<std::size_t>(count) : 0};
}

const char* GzipReader::error() const {
  int code = Z_OK;
  const char* text = gzerror(file_.get(), &code);
  return code == Z_OK ? nullptr
                      : text + (std::string_view(text).rfind(':') + 1);  // without the path
}

double GzipReader::packed_bytes() const { return static_cast<double>(gzoffset(file_.get())); }

ZstdWriter::ZstdWriter(Put put)
    : put_(std::move(put)),
      context_(ZSTD_createCCtx(), ZSTD_freeCCtx),
      block_(ZSTD_CStreamOutSize()) {
  if (!context_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
}

bool ZstdWriter::write(std::string_view bytes, bool last) {
  for (ZSTD_inBuffer from{bytes.data(), bytes.size(), 0};;) {
    ZSTD_outBuffer to{block_.data(), block_.size(), 0};
    const std::size_t left =
        ZSTD_compressStream2(context_.get(), &to, &from, last ? ZSTD_e_end : ZSTD_e_continue);
    if (ZSTD_isError(left) != 0 || !put_({block_.data(), to.pos})) return false;
    if (last ? left == 0 : from.pos == from.size) return true;
  }
}

}  // namespace bellmax
