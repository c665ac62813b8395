#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <bellmax/buffer.hpp>

#include "io/checksummed.hpp"
#include "io/pending_file.hpp"

struct archive;

namespace bellmax {

enum class Container : std::uint8_t { none, tar, zip };

/// A pending file behind the archive library. Under mpirun the first rank holds the file, and gets
/// what the others write at `take_turns`.
class Output {
 public:
  Output(const std::string& path, Container container, Keeping keeping = Keeping::plain);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  void begin_member(const std::string& name, std::uint64_t bytes);
  void write(std::string_view bytes);
  template <class T>
  void write_items(std::span<const T> items) {
    write({reinterpret_cast<const char*>(items.data()), items.size_bytes()});
  }
  void take_turns();
  /// After this the data is safe, but the file has not yet appeared.
  void close();
  void finish();

 private:
  void compress_as(const std::string& extension);
  void check(std::int64_t status) const;

  std::optional<PendingFile> file_;
  std::optional<ZstdWriter> zstd_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  bool closed_ = false;
};

/// Text under construction.
class Text {
 public:
  Text& operator<<(std::string_view text) {
    chars_.append(text);
    return *this;
  }
  Text& operator<<(char c) {
    chars_.push_back(c);
    return *this;
  }
  /// The shortest digits that read back as the same number.
  Text& operator<<(double number);
  Text& operator<<(std::uint64_t number);
  Text& operator<<(std::uint32_t number) { return *this << std::uint64_t{number}; }

  [[nodiscard]] std::string_view view() const { return {chars_.data(), chars_.size()}; }
  void clear() { chars_.clear(); }

 private:
  Buffer<char> chars_;
};

class TextOutput {
 public:
  explicit TextOutput(const std::string& path, std::string_view header = {});

  /// For short pieces; it is written out as it fills.
  Text& text();
  /// Formats `count` items on all threads, `grain` at a time, and writes them in order; under
  /// mpirun, those of one rank after the other.
  void write_each(std::size_t count, std::size_t grain,
                  const std::function<void(Text&, std::size_t)>& format);
  void close();
  void finish();

 private:
  void flush();

  Output output_;
  Text text_;
};

}  // namespace bellmax
