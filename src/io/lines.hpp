#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <bellmax/model.hpp>

#include "io/input.hpp"
#include "support/text.hpp"

namespace bellmax {

/// The lines of a UTF-8 text file, with or without a byte-order mark, however they end.
class Lines {
 public:
  enum class Empty : std::uint8_t { refused, allowed };

  explicit Lines(const std::string& path, Empty empty = Empty::refused);

  /// Moves to the next line; false at the end.
  bool next();
  /// Moves to the next line that is not blank and does not start with `comment`, and trims it.
  bool next_content(std::string_view comment = {});
  /// Makes the next move stay on this line.
  void stay() { staying_ = true; }

  /// Valid until the next move.
  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] const std::string& path() const { return input_.path(); }

  /// Fails with "FILE:LINE: " in front.
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) const {
    bellmax::fail("{}:{}: {}", path(), number_, fmt::format(message, std::forward<Args>(args)...));
  }

  /// `word` as a whole number below `limit`; `what` names it in the message otherwise.
  [[nodiscard]] std::uint64_t index(std::string_view word, std::uint64_t limit,
                                    std::string_view what) const {
    const auto number = parse_index(word);
    if (!number || *number >= limit) [[unlikely]] {
      refuse_index(word, limit, what);
    }
    return *number;
  }
  /// The same for the first word of `rest`, which it removes.
  std::uint64_t take_index(std::string_view& rest, std::uint64_t limit,
                           std::string_view what) const {
    // The usual case, in one pass: one blank at most, a few digits, and a blank.
    const std::size_t first = rest.starts_with(' ') ? 1 : 0;
    const std::size_t stop = std::min<std::size_t>(rest.size(), 16);
    std::uint64_t number = 0;
    std::size_t last = first;
    for (; last < stop && is_digit(rest[last]); ++last) number = 10 * number + (rest[last] - '0');
    if (last == first || last == stop || rest[last] != ' ' || number >= limit) [[unlikely]] {
      return index(take_word(rest), limit, what);
    }
    rest.remove_prefix(last);
    return number;
  }
  [[nodiscard]] double real(std::string_view word, std::string_view what) const;
  [[nodiscard]] double probability(std::string_view word) const;

 private:
  [[noreturn]] void refuse_index(std::string_view word, std::uint64_t limit,
                                 std::string_view what) const;
  bool refill();

  Input input_;
  std::string_view rest_;  // of the input's block
  std::string joined_;     // a line that spans blocks
  std::string_view line_;
  std::uint64_t number_ = 0;
  char line_end_ = 0;
  bool staying_ = false;
  bool finished_ = false;
};

/// A reward stands again on each line of its row, and comparing text is faster than converting it.
class RepeatedNumber {
 public:
  template <class Convert>
  double operator()(std::string_view text, const Convert& convert) {
    if (text.empty() || text != text_) {
      number_ = convert();
      text_ = text;
    }
    return number_;
  }

 private:
  std::string text_;
  double number_ = 0;
};

/// Fails unless all `names` are UTF-8.
void check_utf8(const Names& names, const std::string& source);

}  // namespace bellmax
