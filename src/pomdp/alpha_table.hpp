#pragma once

#include "pomdp/dynamics.hpp"

namespace bellmax {

/// Vectors side by side, so that one pass over a belief takes its product with many of them.
class AlphaTable {
 public:
  struct Best {
    double value = -infinity;
    std::uint32_t index = 0;
  };

  explicit AlphaTable(State states) : states_(states) {}

  void add(std::span<const double> vector);
  [[nodiscard]] std::uint32_t size() const { return size_; }
  /// The first vector with the largest product, among those from `first` on.
  [[nodiscard]] Best best(const Belief& belief, std::uint32_t first = 0) const;

  static constexpr std::uint32_t lanes = 32;

 private:
  State states_;
  std::uint32_t size_ = 0;
  Buffer<double> items_;  // by block of vectors, then by state, then by vector
};

}  // namespace bellmax
