#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "io/lines.hpp"

namespace bellmax {

/// Reads numbers as people type them: 0.25, 0,25, 1/4, 25%, 1,000,000, 1.234,5 and (5) for -5.
///
/// A lone mark before three digits, as in 1,234, is read as a decimal mark. `finish` fails if the
/// rest of the file does not bear that out.
class TypedNumbers {
 public:
  /// The mark to expect where the file shows none for certain; 0 if there is no telling.
  void set_usual_mark(char mark) { usual_mark_ = mark; }

  /// A `fraction` cannot be in the thousands.
  double read(const Lines& lines, std::string_view text, std::string_view what,
              bool fraction = false);
  void finish(const Lines& lines) const;

 private:
  struct Doubt {
    std::uint64_t line;
    std::string text;
  };

  void note_mark(const Lines& lines, std::string_view text, std::size_t at, bool fraction);
  std::optional<double> read_decorated(const Lines& lines, std::string_view text, bool fraction);

  char usual_mark_ = '.';
  // For the point and for the comma.
  std::array<bool, 2> surely_decimal_{};
  std::array<std::optional<Doubt>, 2> first_doubt_;
};

}  // namespace bellmax
