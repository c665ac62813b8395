#include <benchmark/benchmark.h>

#include <bellmax/generators.hpp>
#include <bellmax/solve.hpp>

// Each objective at two sizes ten times apart: the time should grow no faster than the model.
namespace bellmax::bench {
namespace {

void solve_chain(benchmark::State& state, const Question& question) {
  const Model model = generate("chain:states=" + std::to_string(state.range(0)));
  for ([[maybe_unused]] auto iteration : state) {
    if (solve(model, question).status != Status::converged) state.SkipWithError("not converged");
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

[[maybe_unused]] const bool objectives_registered = [] {
  const std::pair<const char*, Question> questions[] = {
      {"discounted", {.discount = 0.9999999}},
      {"total", {.objective = Objective::total}},
      {"reach", {.objective = Objective::reach, .target = "goal", .avoid = "0"}},
      {"reach-reward", {.objective = Objective::reach_reward, .target = "goal"}},
      {"average", {.objective = Objective::average}},
      {"horizon", {.horizon = 100}}};
  for (const auto& [title, question] : questions) {
    benchmark::RegisterBenchmark((std::string("chain/") + title).c_str(), solve_chain, question)
        ->Arg(1'000'000)
        ->Arg(10'000'000)
        ->UseRealTime()
        ->Iterations(1)
        ->Unit(benchmark::kSecond);
  }
  return true;
}();

}  // namespace
}  // namespace bellmax::bench
