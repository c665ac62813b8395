#include "generators/spec.hpp"

#include <cmath>
#include <set>

#include "support/text.hpp"

namespace bellmax {

Spec::Spec(std::string_view text, std::string_view defaults) : text_(text) {
  for (std::string_view rest = defaults; !rest.empty();) {
    std::string_view item = take_until(rest, ',');
    const std::string name(take_until(item, '='));
    values_[name] = item;
  }
  std::set<std::string> given;
  for (take_until(text, ':'); !trim(text).empty();) {
    std::string_view item = take_until(text, ',');
    const std::string name(trim(take_until(item, '=')));
    if (!values_.contains(name)) {
      fail("{}: there is no parameter {}; the defaults are {}", text_, quote(name), defaults);
    }
    if (!given.insert(name).second) fail("{}: {} is given twice", text_, name);
    values_[name] = trim(item);
  }
}

double Spec::number(const std::string& name, double least, double most) const {
  const auto value = parse_number(values_.at(name));
  if (!value || *value < least || *value > most) {
    fail("{}: {} must be a number in [{}, {}], not {}", text_, name, least, most,
         quote(values_.at(name)));
  }
  return *value;
}

double Spec::count(const std::string& name, double least) const {
  const auto value = parse_number(values_.at(name));
  if (!value || *value < least || *value != std::floor(*value)) {
    fail("{}: {} must be a whole number, at least {}, not {}", text_, name, least,
         quote(values_.at(name)));
  }
  return *value;
}

std::uint64_t Spec::seed() const {
  const auto seed = parse_index(values_.at("seed"));
  if (!seed) fail("{}: seed must be a whole number, not {}", text_, quote(values_.at("seed")));
  return *seed;
}

bool Spec::picks(const std::string& name, std::string_view first, std::string_view second) const {
  const std::string& value = values_.at(name);
  if (value != first && value != second) {
    fail("{}: {} must be {} or {}, not {}", text_, name, first, second, quote(value));
  }
  return value == second;
}

}  // namespace bellmax
