#include "io/input.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "support/memory.hpp"
#include "support/text.hpp"

namespace bellmax {

Input::Input(std::string path)
    : path_(std::move(path)), archive_(archive_read_new(), archive_read_free) {
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0 || access(path_.c_str(), R_OK) != 0) {
    fail("{}: {}", path_, std::strerror(errno));
  }
  if (S_ISDIR(status.st_mode)) fail("{}: this is a folder, not a file", path_);
  if (S_ISREG(status.st_mode)) file_size_ = static_cast<double>(status.st_size);
  for (const auto enable : {archive_read_support_filter_gzip, archive_read_support_filter_xz,
                            archive_read_support_filter_zstd, archive_read_support_filter_bzip2,
                            archive_read_support_format_tar, archive_read_support_format_zip,
                            archive_read_support_format_empty, archive_read_support_format_raw}) {
    enable(archive_.get());
  }
  constexpr std::size_t block_bytes = 1 << 18;
  if (archive_read_open_filename(archive_.get(), path_.c_str(), block_bytes) != ARCHIVE_OK) {
    fail_from_library();
  }
}

void Input::fail_from_library() const {
  const char* cause = archive_error_string(archive_.get());
  fail("{}: the file is damaged or cut short ({})", path_,
       cause == nullptr ? "it cannot be unpacked" : trim(cause));
}

bool Input::is_archive() const { return archive_format(archive_.get()) != ARCHIVE_FORMAT_RAW; }

bool Input::is_seekable() const {
  return file_size_ && archive_filter_code(archive_.get(), 0) == ARCHIVE_FILTER_NONE;
}

std::string Input::place() const { return is_archive() ? path_ + ": " + member_ : path_; }

bool Input::next_member() {
  for (;;) {
    while (in_member_ && !is_seekable() && !take().empty()) {
    }
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(archive_.get(), &entry);
    block_ = {};
    offset_ = 0;
    in_member_ = status != ARCHIVE_EOF;
    if (!in_member_) {
      // The library takes a tar that is cut between two members for a whole one.
      const bool tar =
          (archive_format(archive_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
      if (tar &&
          archive_filter_bytes(archive_.get(), 0) == archive_read_header_position(archive_.get())) {
        fail("{}: the file is cut short: the archive has no end mark", path_);
      }
      return false;
    }
    if (status < ARCHIVE_WARN || status == ARCHIVE_RETRY) fail_from_library();
    const char* name = archive_entry_pathname(entry);
    member_ = name == nullptr ? "" : name;
    if (member_.starts_with("./")) member_.erase(0, 2);
    member_left_ = !is_archive() && is_seekable() ? file_size_
                   : archive_entry_size_is_set(entry) != 0
                       ? std::optional(static_cast<double>(archive_entry_size(entry)))
                       : std::nullopt;
    unpacked_ += 512;
    // macOS adds a shadow member for each file's attributes.
    const bool shadow = member_.starts_with("._") || member_.find("/._") != std::string::npos;
    if (archive_entry_filetype(entry) == AE_IFREG && !shadow) return true;
  }
}

void Input::expect(double bytes) {
  if (member_left_ && *member_left_ != bytes) {
    fail("{}: there are {:.0f} bytes of data where the counts call for {:.0f}", place(),
         *member_left_, bytes);
  }
  const bool stored = is_seekable() && (archive_format(archive_.get()) &
                                        ARCHIVE_FORMAT_BASE_MASK) != ARCHIVE_FORMAT_ZIP;
  if (file_size_ && bytes > *file_size_ * (stored ? 1 : 1e6)) {
    fail("{}: the file is cut short: the counts call for {}", place(), format_bytes(bytes));
  }
  require_memory(bytes / 2, place());
  expected_ += bytes;
}

std::span<const char> Input::fill() {
  while (block_.empty() && in_member_) {
    const void* data = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    const int status = archive_read_data_block(archive_.get(), &data, &size, &offset);
    in_member_ = status != ARCHIVE_EOF;
    if (!in_member_) break;
    if (status != ARCHIVE_OK) fail_from_library();
    if (size > 0 && offset != offset_) fail("{}: sparse members are not supported", place());
    offset_ += static_cast<std::int64_t>(size);
    block_ = {static_cast<const char*>(data), size};
    unpacked_ += static_cast<double>(size);
    constexpr double harmless = 64e6;
    constexpr double highest_ratio = 400;
    if (unpacked_ >
        expected_ + harmless +
            highest_ratio * static_cast<double>(archive_filter_bytes(archive_.get(), -1))) {
      fail("{}: the file unpacks to more than {} times its size; if it is sound, unpack it first",
           path_, highest_ratio);
    }
  }
  return block_;
}

std::span<const char> Input::take(std::size_t most) {
  const std::span<const char> available = fill();
  const std::span<const char> piece = available.first(std::min(most, available.size()));
  block_ = block_.subspan(piece.size());
  if (member_left_) *member_left_ -= static_cast<double>(piece.size());
  return piece;
}

void Input::read(void* to, std::size_t bytes) {
  for (char* next = static_cast<char*>(to); bytes > 0;) {
    const std::span<const char> piece = take(bytes);
    if (piece.empty()) fail("{}: the file is cut short", place());
    std::memcpy(next, piece.data(), piece.size());
    next += piece.size();
    bytes -= piece.size();
  }
}

void Input::expect_end() {
  if (!take().empty()) fail("{}: there is more data than the counts call for", place());
}

}  // namespace bellmax
