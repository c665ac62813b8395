#include "io/output.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <vector>

#include <fmt/compile.h>

#include <bellmax/io.hpp>

#include "io/path.hpp"
#include "support/parallel.hpp"
#include "support/ranks.hpp"
#include "support/text.hpp"

namespace bellmax {
namespace {

// The temporary files in existence, where a signal handler can find them.
std::array<std::atomic<const char*>, 256> unfinished;

void replace_unfinished(const char* old_entry, const char* new_entry) {
  for (auto& slot : unfinished) {
    if (const char* expected = old_entry; slot.compare_exchange_strong(expected, new_entry)) return;
  }
}

}  // namespace

void discard_unfinished_outputs() noexcept {
  for (const auto& slot : unfinished) {
    if (const char* path = slot.load()) unlink(path);
  }
}

PendingFile::PendingFile(std::string path, Keeping keeping)
    : path_(std::move(path)), keeping_(keeping) {
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (exists && S_ISDIR(status.st_mode)) fail_writing(EISDIR);
  if (exists && access(path_.c_str(), W_OK) != 0) fail_writing(errno);
  if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_writing(errno);
    return;
  }
  std::error_code error;
  const std::filesystem::path target =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path_), error);
  if (error) fail_writing(error.value());
  target_ = target.string();
  // Writers of a durable file share one temporary name, and so must take turns.
  if (keeping == Keeping::durable) locked_folder_.reset(opendir(target.parent_path().c_str()));
  if (locked_folder_) flock(dirfd(locked_folder_.get()), LOCK_EX);
  static std::atomic<int> serial = 0;
  do {
    temporary_ = target.parent_path() / fmt::format(".bellmax-{}-{}.part", getpid(), serial++);
    if (keeping == Keeping::durable) {
      temporary_ = target.parent_path() / fmt::format(".{}.part", target.filename().string());
      if (unlink(temporary_.c_str()) != 0 && errno != ENOENT) fail_writing(errno);
    }
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) fail_writing(errno);
  replace_unfinished(nullptr, temporary_.c_str());
  if (exists) fchmod(descriptor_, status.st_mode & 0777);
}

PendingFile::~PendingFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (temporary_.empty()) return;
  unlink(temporary_.c_str());
  replace_unfinished(temporary_.c_str(), nullptr);
}

void PendingFile::fail_writing(int error_number) const {
  fail("{}: cannot be written: {}", path_, std::strerror(error_number));
}

bool PendingFile::write(std::string_view bytes) {
  while (!bytes.empty() && error_ == 0) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) error_ = errno;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return error_ == 0;
}

void PendingFile::abandon() { error_ = ECANCELED; }

void PendingFile::close() {
  if (keeping_ == Keeping::durable && !temporary_.empty() && fsync(descriptor_) != 0)
    fail_writing(errno);
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_writing(errno);
}

void PendingFile::publish() {
  if (!temporary_.empty() && rename(temporary_.c_str(), target_.c_str()) != 0) fail_writing(errno);
  if (locked_folder_) fsync(dirfd(locked_folder_.get()));
}

Output::Output(const std::string& path, Container container, Keeping keeping)
    : archive_(archive_write_new(), archive_write_free) {
  if (ranks::own() > 0) return;
  file_.emplace(path, keeping);
  archive* writer = archive_.get();
  const std::string compression = split_path(path).compression;
  if (compression == ".gz") check(archive_write_add_filter_gzip(writer));
  if (compression == ".xz") check(archive_write_add_filter_xz(writer));
  if (compression == ".zst") check(archive_write_add_filter_zstd(writer));
  if (compression == ".bz2") check(archive_write_add_filter_bzip2(writer));
  // Digits hardly shrink further at the usual levels, which take several times as long.
  const std::string threads = std::to_string(thread_count());
  if (compression == ".gz" || compression == ".xz") {
    check(archive_write_set_filter_option(writer, nullptr, "compression-level", "1"));
  }
  if (compression == ".xz" || compression == ".zst") {
    check(archive_write_set_filter_option(writer, nullptr, "threads", threads.c_str()));
  }
  if (container == Container::zip) {
    check(archive_write_set_format_zip(writer));
    check(archive_write_zip_set_compression_store(writer));
  } else {
    check(container == Container::tar ? archive_write_set_format_gnutar(writer)
                                      : archive_write_set_format_raw(writer));
  }
  check(archive_write_set_bytes_per_block(writer, 0));
  const auto put = [](archive*, void* file, const void* bytes, std::size_t size) -> la_ssize_t {
    return static_cast<PendingFile*>(file)->write({static_cast<const char*>(bytes), size})
               ? static_cast<la_ssize_t>(size)
               : -1;
  };
  check(archive_write_open(writer, &*file_, nullptr, put, nullptr));
  if (container == Container::none) begin_member("data", 0);
}

// Freeing the writer makes it finish the archive, which must not go on once that is abandoned.
Output::~Output() {
  if (file_) file_->abandon();
}

void Output::check(std::int64_t status) const {
  if (status < 0) file_->fail_writing(file_->error() != 0 ? file_->error() : EIO);
}

void Output::begin_member(const std::string& name, std::uint64_t bytes) {
  if (!file_) return;
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(bytes));
  archive_entry_set_filetype(entry.get(), AE_IFREG);
  archive_entry_set_perm(entry.get(), 0644);
  check(archive_write_header(archive_.get(), entry.get()));
}

void Output::write(std::string_view bytes) {
  constexpr std::size_t largest_piece = 1 << 24;
  for (std::size_t at = 0; at < bytes.size(); at += largest_piece) {
    const std::string_view piece = bytes.substr(at, largest_piece);
    if (file_) {
      check(archive_write_data(archive_.get(), piece.data(), piece.size()));
    } else {
      ranks::send_to_first(piece);
    }
  }
}

void Output::take_turns() {
  if (!file_) return ranks::send_to_first({});
  ranks::receive_streams([&](std::string_view bytes) { write(bytes); });
}

void Output::close() {
  if (closed_ || !file_) return;
  check(archive_write_close(archive_.get()));
  closed_ = true;
  file_->close();
}

void Output::finish() {
  close();
  if (file_) file_->publish();
}

Text& Text::operator<<(double number) {
  std::array<char, 32> digits;
  char* end = fmt::format_to(digits.data(), FMT_COMPILE("{}"), number);
  return *this << std::string_view(digits.data(), end);
}

Text& Text::operator<<(std::uint64_t number) {
  std::array<char, 20> digits;
  char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  return *this << std::string_view(digits.data(), end);
}

TextOutput::TextOutput(const std::string& path, std::string_view header)
    : output_(path, Container::none) {
  if (ranks::own() == 0) text_ << header;
}

void TextOutput::flush() {
  output_.write(text_.view());
  text_.clear();
}

Text& TextOutput::text() {
  if (text_.view().size() > 1 << 18) flush();
  return text_;
}

void TextOutput::write_each(std::size_t count, std::size_t grain,
                            const std::function<void(Text&, std::size_t)>& format) {
  if (count <= grain && !ranks::several()) {
    for (std::size_t i = 0; i < count; ++i) format(text(), i);
    return;
  }
  flush();
  // One task writes the last batch while the others format the next.
  const std::size_t pieces = 8 * static_cast<std::size_t>(thread_count());
  std::vector<Text> ready(pieces);
  std::vector<Text> filling(pieces);
  for (std::size_t first = 0; first < count + pieces * grain; first += pieces * grain) {
    parallel_tasks(pieces + 1, [&](std::size_t task) {
      if (task == 0) {
        for (const Text& piece : ready) output_.write(piece.view());
        return;
      }
      Text piece = std::move(filling[task - 1]);  // neighbours would share a cache line
      piece.clear();
      const std::size_t from = first + (task - 1) * grain;
      for (std::size_t i = from; i < std::min(count, from + grain); ++i) format(piece, i);
      filling[task - 1] = std::move(piece);
    });
    ready.swap(filling);
  }
  output_.take_turns();
}

void TextOutput::close() {
  flush();
  output_.close();
}

void TextOutput::finish() {
  close();
  output_.finish();
}

}  // namespace bellmax
