#include <unistd.h>

#include <filesystem>

#include <benchmark/benchmark.h>

#include <bellmax/io.hpp>

// Loading 100 million transitions from the page cache, and writing a result for 10 million states.
namespace bellmax::bench {
namespace {

class Scratch {
 public:
  Scratch() { std::filesystem::create_directory(folder_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  [[nodiscard]] std::string path(const std::string& extension) const {
    return folder_ / ("file" + extension);
  }
  [[nodiscard]] std::int64_t bytes() const {
    std::int64_t total = 0;
    for (const auto& file : std::filesystem::directory_iterator(folder_)) {
      total += static_cast<std::int64_t>(file.file_size());
    }
    return total;
  }

 private:
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("bellmax-bench-" + std::to_string(getpid()));
};

void load_model(benchmark::State& state, const std::string& extension) {
  const Scratch scratch;
  save(load("garnet:states=1e6,actions=5,branching=20"), scratch.path(extension));
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(load(scratch.path(extension)));
  }
  state.SetBytesProcessed(state.iterations() * scratch.bytes());
}

void write_result(benchmark::State& state, const std::string& extension) {
  const Scratch scratch;
  const Model model = load("garnet:states=1e7,actions=2,branching=2,discount=0.3");
  const Solution solution = solve(model);
  for ([[maybe_unused]] auto iteration : state) {
    save_solution(model, solution, scratch.path(extension));
  }
  state.SetBytesProcessed(state.iterations() * scratch.bytes());
}

[[maybe_unused]] const bool files_registered = [] {
  const auto add = [](const std::string& title, auto function, const std::string& extension) {
    benchmark::RegisterBenchmark((title + extension).c_str(), function, extension)
        ->UseRealTime()
        ->Iterations(2)
        ->Unit(benchmark::kSecond);
  };
  for (const char* extension : {".umb", ".npz", ".drn", ".tra", ".csv"}) {
    add("load/", load_model, extension);
  }
  for (const char* extension : {".npz", ".csv"}) add("result/", write_result, extension);
  return true;
}();

}  // namespace
}  // namespace bellmax::bench
