#include <benchmark/benchmark.h>

#include <bellmax/bench.hpp>
#include <bellmax/generators.hpp>

#include "model/validate.hpp"
#include "solvers/run.hpp"
#include "support/parallel.hpp"
#include "support/random.hpp"

// Each kernel on each device, on models far larger than the cache, beside the memory's bandwidth.
// `bytes_per_second` counts the model as plain CSR, so a packed layout can exceed the bandwidth.
namespace bellmax::bench {
namespace {

void read_memory(benchmark::State& state) {
  constexpr std::size_t block = 1 << 15;
  constexpr std::size_t blocks = 1 << 12;
  constexpr std::size_t words_per_line = 8;  // one load fetches a whole cache line
  const auto words = tabulate(block * blocks, [](std::size_t i) { return i; });
  for ([[maybe_unused]] auto iteration : state) {
    parallel_tasks(blocks, [&](std::size_t i) {
      std::size_t sum = 0;
      for (std::size_t j = i * block; j < (i + 1) * block; j += words_per_line) sum += words[j];
      benchmark::DoNotOptimize(sum);
    });
  }
  state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(words.bytes()));
}
BENCHMARK(read_memory)->UseRealTime()->Unit(benchmark::kMillisecond);

const Model& cached_model(const std::string& spec) {
  static std::optional<Model> model;
  if (!model || model->data().source != spec) {
    model.reset();
    model = generate(spec);
  }
  return *model;
}

void sweep(benchmark::State& state, const std::string& spec, Device device, Sweep kind) {
  const Model& model = cached_model(spec);
  const Transitions rows = model.transitions();
  const SolveOptions options{.device = device};
  const auto backend = Run(options).make_backend({rows, 0.99, model.longest_row()});
  const auto values = tabulate(rows.state_count(), [](State s) { return Random(0, s).uniform(); });
  const Goal never{.tolerance = {.limit = -1}};
  backend->set_rewards(model.data().rewards[0].per_choice);
  backend->set_values(values);
  backend->sweep(Sweep::backup, never, 1, rows.states());
  backend->sweep(kind, never, 1, rows.states());
  for ([[maybe_unused]] auto iteration : state) {
    backend->set_values(values);  // so that no choice is skipped
    const Stopwatch clock;
    const Sweeps done = backend->sweep(kind, never, device == Device::cuda ? 32 : 1, rows.states());
    state.SetIterationTime(clock.seconds() / static_cast<double>(done.count));
  }
  const double share = kind == Sweep::policy ? 1.0 * rows.state_count() / rows.choice_count() : 1;
  const double transitions = share * static_cast<double>(rows.size());
  const double bytes = model_bytes(rows.state_count(), share * rows.choice_count(), transitions) +
                       20.0 * rows.state_count();
  state.SetItemsProcessed(state.iterations() * static_cast<std::int64_t>(transitions));
  state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(bytes));
}

[[maybe_unused]] const bool sweeps_registered = [] {
  const std::pair<const char*, const char*> models[] = {
      {"garnet", "garnet:states=1e6,actions=5,branching=20"},
      {"nearby", "garnet:states=1e6,actions=5,branching=20,window=1000"},
      {"skewed", "skewed:states=2e6"},
      {"grid", "grid:side=2000"},
      {"inventory", "inventory:capacity=40000"},
      {"queue", "queue:side=2000"},
      {"forest", "forest:states=2e7"}};
  const std::pair<const char*, Sweep> kinds[] = {
      {"backup", Sweep::backup}, {"policy", Sweep::policy}, {"in-place", Sweep::forward}};
  for (const auto& [family, spec] : models) {
    for (const Device device : available_devices()) {
      for (const auto& [label, kind] : kinds) {
        if (device == Device::reference && kind != Sweep::backup) continue;
        const std::string title =
            std::string(label) + "/" + family + "/" + std::string(name(device));
        benchmark::RegisterBenchmark(title.c_str(), sweep, std::string(spec), device, kind)
            ->UseManualTime()
            ->Iterations(5)
            ->Unit(benchmark::kMillisecond);
      }
    }
  }
  return true;
}();

}  // namespace
}  // namespace bellmax::bench
