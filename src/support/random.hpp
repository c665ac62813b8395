#pragma once

#include <cstdint>

#include "support/numeric.hpp"

namespace bellmax {

/// A counter-based source: draw n of a stream is a hash (SplitMix64's) of (seed, stream, n), so
/// any thread or device can produce any stream.
class Random {
 public:
  BELLMAX_HOST_DEVICE Random(std::uint64_t seed, std::uint64_t stream)
      : counter_(mix(mix(seed + stride) + stream)) {}

  BELLMAX_HOST_DEVICE std::uint64_t bits() { return mix(counter_ += stride); }
  /// In (0, 1).
  BELLMAX_HOST_DEVICE double uniform() {
    return (static_cast<double>(static_cast<std::int64_t>(bits() >> 12)) + 0.5) * 0x1p-52;
  }
  /// In [0, count).
  BELLMAX_HOST_DEVICE std::uint32_t below(std::uint32_t count) {
    return static_cast<std::uint32_t>(uniform() * count);
  }

  BELLMAX_HOST_DEVICE static std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

 private:
  static constexpr std::uint64_t stride = 0x9E3779B97F4A7C15;

  std::uint64_t counter_;
};

}  // namespace bellmax
