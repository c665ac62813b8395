#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace bellmax {

/// The parameters of a generator spec, `family:name=value,name=value`.
class Spec {
 public:
  /// `defaults` lists every parameter of the family, in the same form.
  Spec(std::string_view text, std::string_view defaults);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] double number(const std::string& name, double least, double most) const;
  /// A whole number, which may be written as 1e6.
  [[nodiscard]] double count(const std::string& name, double least) const;
  [[nodiscard]] std::uint64_t seed() const;
  /// Whether the value is `second`; fails unless it is that or `first`.
  [[nodiscard]] bool picks(const std::string& name, std::string_view first,
                           std::string_view second) const;

 private:
  std::string text_;
  std::map<std::string, std::string> values_;
};

}  // namespace bellmax
