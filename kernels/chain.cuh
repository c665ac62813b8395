#pragma once

#include "packed.cuh"

namespace bellmax::gpu {

struct ChainView {
  State states;
  const std::uint32_t* first_line;  ///< Of each slice, and one past the last.
  State* successors;
  float* probabilities;
  PackedAction* actions;  ///< Those whose rows it holds.
  float* steps[2];
  float* total;
};

/// A step d of the values, written as `middle + radius * e` with each |e| at most 1.
struct Scaling {
  double middle;
  double radius;
};

/// An interleaved copy of the policy's rows, for policy sweeps in single precision.
///
/// After a sweep that moved the values by d, the next ones move them by (discount P)^k d. Floats
/// hold only these steps, with their common part taken out, and their sum. So a float's rounding is
/// relative to what is still changing and not to the values, and the vector that is gathered from
/// takes half the cache.
class Chain {
 public:
  Chain(const Packed& packed, Stream& stream);

  /// Copies the rows of the states whose action has changed.
  void bind(const PackedView& packed) const;
  /// Takes the first step, into `steps[0]`.
  void begin(const double* before, const double* after, const Scaling& scaling) const;
  /// Takes one more step. Its `Change` is that of e.
  void enqueue(const Step& step) const;
  /// A sweep that moves the values by `scaling` of the steps' sum.
  void enqueue_end(const Step& step, const Scaling& scaling) const;

  [[nodiscard]] unsigned blocks() const { return blocks_for(states_); }

 private:
  [[nodiscard]] ChainView view() const;

  Stream& stream_;
  State states_;
  DeviceArray<std::uint32_t> first_line_;
  DeviceArray<State> successors_;
  DeviceArray<float> probabilities_;
  DeviceArray<PackedAction> actions_;
  DeviceArray<float> vectors_;
};

}  // namespace bellmax::gpu
