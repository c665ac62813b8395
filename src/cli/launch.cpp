#include "cli/launch.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <thread>

#include "backend/cuda.hpp"
#include "support/ranks.hpp"
#include "support/text.hpp"

namespace bellmax::cli {
namespace {

bool started_with_others() {
  const auto above_one = [](const char* name) {
    const char* text = std::getenv(name);
    return text != nullptr && parse_index(text).value_or(0) > 1;
  };
  return above_one("OMPI_COMM_WORLD_SIZE") ||
         (std::getenv("PMIX_RANK") != nullptr && above_one("SLURM_STEP_NUM_TASKS"));
}

}  // namespace

void join_ranks() {
  if (!started_with_others()) return;
  void* module = dlopen("libbellmax_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  void* open = module == nullptr ? nullptr : dlsym(module, "bellmax_open_network");
  if (open == nullptr) {
    throw ResourceError(
        fmt::format("running on several ranks needs a build with Open MPI ({})", dlerror()));
  }
  ranks::network = reinterpret_cast<OpenNetwork>(open)(discard_unfinished_outputs);
}

void prepare_ranks(const Arguments& arguments, std::span<const char* const> words) {
  if (!ranks::several()) return;
  std::string line;
  for (const char* word : words.subspan(1)) line += fmt::format("{}\n", word);
  const std::size_t hash = std::hash<std::string>{}(line);
  if (ranks::gather(hash)[0] != hash)
    fail("the ranks share one solve, so they all need the same arguments");
  if (arguments.command != Command::solve) fail("only solve can run on several ranks");
  if (!arguments.q_values.empty() || !arguments.plot.empty() || !arguments.preferences.empty()) {
    fail("--q-values, --plot, --utility and --constraint cannot run on several ranks");
  }
  const int fair =
      static_cast<int>(std::thread::hardware_concurrency()) / ranks::network->size_on_host;
  set_threads(std::clamp(fair, 1, thread_count()));
  const Device device = arguments.solve.device;
  if (device == Device::cuda || device == Device::automatic)
    select_gpu(ranks::network->rank_on_host);
}

}  // namespace bellmax::cli
