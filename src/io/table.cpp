#include "io/table.hpp"

#include <algorithm>

namespace bellmax {
namespace {

// Letters and digits only, and nothing from a bracket on: "Reward (EUR)" gives "reward".
std::string plain_heading(std::string_view heading) {
  std::string plain = lowercase(heading.substr(0, heading.find_first_of("([")));
  std::erase_if(plain, [](char c) { return !is_digit(c) && (c < 'a' || c > 'z'); });
  return plain;
}

// 2 for the column's own name, 1 for an alias.
int likeness(const Column& column, const std::string& heading) {
  if (heading == plain_heading(column.name) || heading == plain_heading(column.name) + "s") {
    return 2;
  }
  for (std::string_view aliases = column.aliases; !aliases.empty();) {
    if (take_word(aliases) == heading) return 1;
  }
  return 0;
}

// A guard is an apostrophe. A name that only looks guarded is guarded too, so both read back.
bool needs_guard(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('\''), name.size()));
  if (name.starts_with('\t') || name.starts_with('\r')) return true;
  name = trim(name);
  if (name.empty() || std::string_view("=+-@").find(name.front()) == nowhere) return false;
  return name.find_first_of("/% ") != nowhere || !parse_number(name);
}

}  // namespace

Table::Table(const std::string& path, std::span<const Column> columns, Header header)
    : lines_(path), columns_(columns), positions_(columns.size(), absent) {
  if (!find_header(header)) {
    lines_ = Lines(path);
    lines_.next();
    lines_.next_content();
    delimiter_ = lines_.line().find(';') != nowhere ? ';' : ',';
    lines_.stay();
    for (std::size_t i = 0; i < columns.size(); ++i) positions_[i] = i;
    header_.assign(columns.size(), {});
  }
  for (const std::size_t position : positions_) {
    if (position != absent) needed_ = std::max(needed_, position + 1);
  }
  numbers_.set_usual_mark(delimiter_ == ';' ? ',' : '.');
}

std::size_t Table::match_header() {
  std::size_t matched = 0;
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    int best = 0;
    bool twice = false;
    positions_[column] = absent;
    for (std::size_t position = 0; position < fields_.size(); ++position) {
      const int score = likeness(columns_[column], plain_heading(fields_[position]));
      twice = score > best ? false : twice || (score > 0 && score == best);
      if (score > best) positions_[column] = position;
      best = std::max(best, score);
    }
    if (twice && matched > 0) {
      lines_.fail("two columns could be the {}; rename one of them", columns_[column].name);
    }
    matched += best > 0 && !twice ? 1 : 0;
    if (twice) positions_[column] = absent;
  }
  return matched;
}

bool Table::find_header(Header header) {
  constexpr std::uint64_t deepest = 100;
  std::size_t most_matched = 1;
  std::string complaint;
  while (lines_.number() < deepest && lines_.next()) {
    for (const char delimiter : {',', ';', '\t', '|'}) {
      delimiter_ = delimiter;
      if (!split(lines_.line())) continue;
      const std::size_t matched = match_header();
      std::size_t missing = 0;
      while (missing < columns_.size() && (has(missing) || !columns_[missing].required)) ++missing;
      if (missing == columns_.size()) {
        header_.assign(fields_.begin(), fields_.end());
        return true;
      }
      if (matched <= most_matched) continue;
      most_matched = matched;
      complaint = fmt::format(":{}: the header has no column '{}'", lines_.number(),
                              columns_[missing].name);
    }
    if (header == Header::or_by_position) return false;
  }
  std::string names;
  for (const Column& column : columns_) {
    names += (names.empty() ? "" : ",") + std::string(column.name);
  }
  fail("{}{}; the columns are {}", lines_.path(),
       complaint.empty() ? ": no header found" : complaint, names);
}

// Returns false if the record ends within quotes.
bool Table::split(std::string_view record) {
  fields_.clear();
  unquoted_.clear();
  for (bool more = true; more;) {
    std::size_t end = record.find(delimiter_);
    std::string_view field = trim(record.substr(0, end));
    if (field.starts_with('"')) [[unlikely]] {
      if (unquoted_.empty()) unquoted_.reserve(record.size() + 1);
      const std::size_t first = unquoted_.size();
      record.remove_prefix(record.find('"'));
      do {  // a doubled quote stands for one
        record.remove_prefix(1);
        if (record.find('"') == nowhere) return false;
        unquoted_ += take_until(record, '"');
        if (record.starts_with('"')) unquoted_ += '"';
      } while (record.starts_with('"'));
      end = record.find(delimiter_);
      unquoted_ += trim(record.substr(0, end));
      field = std::string_view(unquoted_).substr(first);
    }
    fields_.push_back(field);
    more = end != nowhere;
    if (more) record.remove_prefix(end + 1);
  }
  return true;
}

void Table::read_record() {
  if (split(lines_.line())) return;
  constexpr int most_lines = 1000;
  const std::uint64_t first_line = lines_.number();
  record_ = lines_.line();
  for (int i = 0; i < most_lines && lines_.next(); ++i) {
    record_ += '\n';
    record_ += lines_.line();
    if (lines_.line().find('"') != nowhere && split(record_)) return;
  }
  fail("{}:{}: a quote is never closed", lines_.path(), first_line);
}

bool Table::is_data() const {
  if (fields_.size() == header_.size() && !fields_[0].empty() && fields_[0] != header_[0]) {
    return true;
  }
  const auto filled = [](std::string_view field) { return !field.empty(); };
  if (std::ranges::none_of(fields_, filled) || std::ranges::equal(fields_, header_)) return false;
  if (fields_.size() < needed_) {
    if (fields_[0].starts_with('#')) return false;
    lines_.fail("the row has {} of the {} fields that it needs", fields_.size(), needed_);
  }
  if (fields_.size() > header_.size() &&
      std::any_of(fields_.begin() + static_cast<std::ptrdiff_t>(header_.size()), fields_.end(),
                  filled)) {
    lines_.fail("the row has {} fields, but the header has {}; a '{}' within a field needs quotes",
                fields_.size(), header_.size(), delimiter_);
  }
  return true;
}

bool Table::next() {
  while (lines_.next()) {
    read_record();
    if (is_data()) return true;
  }
  numbers_.finish(lines_);
  return false;
}

std::string_view Table::name(std::size_t column) const {
  const std::string_view field = text(column);
  if (field.empty()) lines_.fail("the {} is empty", columns_[column].name);
  return field.front() == '\'' && needs_guard(field) ? field.substr(1) : field;
}

double Table::probability(std::size_t column) {
  const double value = numbers_.read(lines_, text(column), "probability", true);
  if (value < 0) lines_.fail("the probability {} is negative", text(column));
  return value;
}

void write_name(Text& out, std::string_view name) {
  const auto special = [](char c) {
    return c == ',' || c == ';' || c == '"' || (c >= 0 && c < ' ');
  };
  const bool quoted = std::ranges::any_of(name, special) || trim(name).size() != name.size();
  if (quoted) out << '"';
  if (needs_guard(name)) out << '\'';
  if (!quoted) {
    out << name;
    return;
  }
  for (const char c : name) {
    if (c == '"') out << c;
    out << c;
  }
  out << '"';
}

void write_state(Text& out, const Model& model, State state) {
  if (!model.data().state_names.empty()) {
    write_name(out, model.data().state_names[state]);
  } else if (model.data().grid) {
    out << model.state_name(state);
  } else {
    out << state;
  }
}

void write_action(Text& out, const Model& model, State state, Action action) {
  if (action != no_action && model.data().action_names.empty()) {
    out << static_cast<std::uint32_t>(action);
  } else {
    write_name(out, model.action_name(state, action));
  }
}

}  // namespace bellmax
