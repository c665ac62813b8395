#include "io/pending_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include <bellmax/io.hpp>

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
  std::filesystem::path target = std::filesystem::absolute(path_);
  // `weakly_canonical` stops at a link whose target does not exist yet.
  if (!exists && std::filesystem::is_symlink(target, error)) {
    target = target.parent_path() / std::filesystem::read_symlink(target, error);
  }
  target = std::filesystem::weakly_canonical(target, error);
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

}  // namespace bellmax
