#pragma once

#include <dirent.h>

#include <memory>
#include <string>
#include <string_view>

namespace bellmax {

enum class Keeping : bool {
  plain,
  /// It reaches the disk before it takes its name, and a writer that is killed leaves one file
  /// behind however often that happens.
  durable
};

/// A file that is written under another name and takes its own only when it is whole.
class PendingFile {
 public:
  explicit PendingFile(std::string path, Keeping keeping = Keeping::plain);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  /// After one failure, or `abandon`, every write fails.
  bool write(std::string_view bytes);
  void abandon();
  [[nodiscard]] int error() const { return error_; }
  [[noreturn]] void fail_writing(int error_number) const;
  void close();
  void publish();

 private:
  std::string path_;
  std::string target_;     // `path_` with its links followed
  std::string temporary_;  // empty for a pipe or device, which is written directly
  Keeping keeping_;
  int descriptor_ = -1;
  std::unique_ptr<DIR, int (*)(DIR*)> locked_folder_{nullptr, closedir};  // if durable
  int error_ = 0;
};

}  // namespace bellmax
