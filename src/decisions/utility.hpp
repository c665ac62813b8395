#pragma once

#include <string>

#include <bellmax/solve.hpp>

namespace bellmax {

/// A rising function of the return.
class Utility {
 public:
  /// @throws InputError listing the forms, for any other text.
  explicit Utility(const std::string& text);

  [[nodiscard]] bool is_exponential() const { return kind_ == Kind::exponential; }
  [[nodiscard]] double parameter() const { return parameter_; }
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] bool is_defined_at(double x) const;
  [[nodiscard]] std::string_view domain() const;

  [[nodiscard]] double operator()(double x) const;
  /// Both map bounds to bounds, rounding included.
  [[nodiscard]] Estimate of(const Estimate& x) const;
  /// Not for the exponential, whose solver finds the return first.
  [[nodiscard]] Estimate inverse(const Estimate& utility) const;

 private:
  enum class Kind : std::uint8_t { logarithm, power, exponential };

  std::string text_;
  Kind kind_ = Kind::power;
  double parameter_ = 0.5;
};

}  // namespace bellmax
