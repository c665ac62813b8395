#include <optional>

#include "backend/cuda.hpp"
#include "csr.cuh"

namespace bellmax::gpu {
namespace {

// Ends a sweep: joins the blocks' changes and decides whether the batch is done. One block.
__global__ void __launch_bounds__(block_size)
    judge_sweep(Control* control, const Change* changes, unsigned count) {
  if (control->done) return;
  Change change;
  for (unsigned i = threadIdx.x; i < count; i += block_size) change.merge(changes[i]);
  change = merge_over_block(change);
  if (threadIdx.x != 0) return;
  control->last = change;
  control->current ^= 1;
  control->done = ++control->count >= control->limit || control->goal.ends(change);
}

Mode mode_of(Sweep kind) {
  if (kind == Sweep::backup) return Mode::backup;
  return kind == Sweep::policy ? Mode::policy : Mode::relax;
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const Equation& equation)
      : discount_(equation.discount),
        fraction_(equation.step),
        layout_(make_binned_layout(DeviceCsr(equation.transitions, stream_), stream_)),
        vectors_{DeviceArray<double>(equation.transitions.state_count()),
                 DeviceArray<double>(equation.transitions.state_count())} {}

  void set_rewards(std::span<const double> rewards) override { layout_->set_rewards(rewards); }

  void set_values(std::span<const double> values) override {
    const DeviceArray<double>& vector = vectors_[current_];
    if (!values.empty()) return stream_.upload(values, vector.data());
    check(cudaMemsetAsync(vector.data(), 0, vector.size() * sizeof(double), stream_.get()),
          "clearing");
  }

  void get_values(std::span<double> values) override {
    stream_.download(vectors_[current_].data(), values);
  }
  void get_policy(std::span<Action> policy) override { layout_->get_policy(policy); }

  // The host waits once for the whole batch. Sweeps queued past the goal return at once.
  Sweeps sweep(Sweep kind, const Goal& goal, std::int64_t limit,
               Indices<State> /*range*/) override {
    const Mode mode = mode_of(kind);
    layout_->prepare(mode);
    const Control start{goal, limit, current_};
    stream_.upload<Control>({&start, 1}, control_.data());
    std::int64_t queued = 0;
    for (; queued + sweeps_per_graph <= limit; queued += sweeps_per_graph) {
      graph(kind).replay(stream_);
    }
    for (; queued < limit; ++queued) enqueue(kind);
    const Control end = stream_.download(control_.data());
    current_ = end.current;

    constexpr double bytes_per_nanosecond = 1500;
    constexpr double launch_work = 2500;
    const double launches = 1 + (mode == Mode::relax ? waves : 1);
    const double each = launches * launch_work + layout_->bytes(mode) / bytes_per_nanosecond;
    return {end.last, end.count, 4 * launch_work + each * static_cast<double>(end.count), 0};
  }

 private:
  static constexpr std::int64_t sweeps_per_graph = 8;

  void enqueue(Sweep kind) const {
    const Mode mode = mode_of(kind);
    const unsigned blocks = layout_->blocks(mode);
    Step step{control_.data(),
              {vectors_[0].data(), vectors_[1].data()},
              changes_.data(),
              discount_,
              fraction_};
    step.flip = kind == Sweep::backward ? waves - 1 : 0;
    for (; step.wave < (mode == Mode::relax ? waves : 1); ++step.wave, step.changes += blocks) {
      layout_->enqueue(mode, step);
    }
    stream_.launch(judge_sweep, 1, block_size, control_.data(), changes_.data(),
                   step.wave * blocks);
  }

  const Recording& graph(Sweep kind) {
    std::optional<Recording>& graph = graphs_[static_cast<std::size_t>(kind)];
    if (graph) return *graph;
    return graph.emplace(stream_, [&] {
      for (std::int64_t i = 0; i < sweeps_per_graph; ++i) enqueue(kind);
    });
  }

  double discount_;
  double fraction_;
  Stream stream_;
  std::unique_ptr<Layout> layout_;
  std::array<DeviceArray<double>, 2> vectors_;
  unsigned current_ = 0;
  DeviceArray<Control> control_{1};
  DeviceArray<Change> changes_{std::size_t{waves} * resident_blocks(blocks_per_multiprocessor)};
  std::array<std::optional<Recording>, 4> graphs_;
};

}  // namespace
}  // namespace bellmax::gpu

std::unique_ptr<bellmax::Backend> bellmax::make_cuda_backend(const Equation& equation) {
  return std::make_unique<gpu::CudaBackend>(equation);
}
