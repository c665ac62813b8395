#pragma once

#include <memory>

#include "sweep.cuh"

namespace bellmax::gpu {

struct CsrView {
  const Offset* state_offsets;
  const Offset* choice_offsets;
  const State* successors;
  const double* probabilities;
};

/// The CSR tensors, uploaded as they are.
struct DeviceCsr {
  DeviceCsr(const Transitions& model, Stream& stream)
      : state_offsets(stream.upload(model.state_offsets)),
        choice_offsets(stream.upload(model.choice_offsets)),
        successors(stream.upload(model.successors)),
        probabilities(stream.upload(model.probabilities)) {}

  [[nodiscard]] State states() const { return static_cast<State>(state_offsets.size() - 1); }
  [[nodiscard]] Choice choices() const { return static_cast<Choice>(choice_offsets.size() - 1); }
  [[nodiscard]] CsrView view() const {
    return {state_offsets.data(), choice_offsets.data(), successors.data(), probabilities.data()};
  }

  DeviceArray<Offset> state_offsets;
  DeviceArray<Offset> choice_offsets;
  DeviceArray<State> successors;
  DeviceArray<double> probabilities;
};

/// Sweeps the CSR itself, with as many threads for each state as its rows call for.
std::unique_ptr<Layout> make_binned_layout(DeviceCsr model, Stream& stream);

}  // namespace bellmax::gpu
