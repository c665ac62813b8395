#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <bellmax/model.hpp>

#include "io/lines.hpp"
#include "io/text_output.hpp"
#include "io/typed_number.hpp"

namespace bellmax {

struct Column {
  std::string_view name;
  std::string_view aliases;  ///< Blank-separated, in lower case and without punctuation.
  bool required = true;
};

inline constexpr Column state_column{"state", "from fromstate statefrom source currentstate s"};
inline constexpr Column action_column{"action", "choice a"};
inline constexpr Column probability_column{"probability", "prob p chance"};

/// A CSV file as spreadsheets and people write it: commas, semicolons or tabs; any order and
/// spelling of the header, with other columns beside it and a title above it; empty rows.
class Table {
 public:
  enum class Header : std::uint8_t {
    by_name,
    /// If the names are not found, the first line is skipped and the columns are taken in order.
    or_by_position
  };

  Table(const std::string& path, std::span<const Column> columns, Header header = Header::by_name);

  /// Moves to the next row; false at the end.
  bool next();

  /// `column` is an index into the constructor's `columns`.
  [[nodiscard]] bool has(std::size_t column) const { return positions_[column] != absent; }
  /// Empty if the table has no such column.
  [[nodiscard]] std::string_view text(std::size_t column) const {
    return has(column) ? fields_[positions_[column]] : std::string_view();
  }
  /// The text without the guard that `write_name` puts before a formula. Fails if it is empty.
  [[nodiscard]] std::string_view name(std::size_t column) const;
  double number(std::size_t column) {
    return repeated_(text(column),
                     [&] { return numbers_.read(lines_, text(column), columns_[column].name); });
  }
  double probability(std::size_t column);
  [[nodiscard]] const Lines& lines() const { return lines_; }

 private:
  static constexpr std::size_t absent = ~std::size_t{0};

  bool find_header(Header header);
  /// Returns how many of the columns the fields name.
  std::size_t match_header();
  bool split(std::string_view record);
  void read_record();
  [[nodiscard]] bool is_data() const;

  Lines lines_;
  std::span<const Column> columns_;
  std::vector<std::size_t> positions_;
  std::vector<std::string> header_;
  std::size_t needed_ = 0;  // fields in a row
  char delimiter_ = ',';
  std::vector<std::string_view> fields_;
  std::string record_;    // a record that spans lines
  std::string unquoted_;  // holds the quoted fields
  TypedNumbers numbers_;
  RepeatedNumber repeated_;
};

/// Writes a user's name as a CSV field that a spreadsheet will not take for a formula.
void write_name(Text& out, std::string_view name);
void write_state(Text& out, const Model& model, State state);
void write_action(Text& out, const Model& model, State state, Action action);

}  // namespace bellmax
