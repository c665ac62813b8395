#include "support/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <map>
#include <mutex>
#include <numeric>
#include <vector>

#include <fmt/core.h>
#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <bellmax/error.hpp>
#include <bellmax/solve.hpp>

#include "support/memory.hpp"

// On TBB and not OpenMP, whose barriers wait for every thread: with one core busy elsewhere,
// that made short sweeps five times slower than a single thread.
namespace bellmax {
namespace {

constexpr int most_threads = 1024;
thread_local int wanted_threads = 0;
thread_local bool in_task = false;

tbb::task_arena& arena_of(int threads) {
  static const tbb::global_control room(tbb::global_control::max_allowed_parallelism, most_threads);
  static std::mutex lock;
  static std::map<int, tbb::task_arena> arenas;
  const std::lock_guard guard(lock);
  if (const auto known = arenas.find(threads); known != arenas.end()) return known->second;
  // A thread reserves 70 MB of addresses, and TBB aborts if it cannot start one.
  const double affordable = std::clamp<double>(1 + address_room() / 160e6, 1, threads);
  return arenas.try_emplace(threads, static_cast<int>(affordable)).first->second;
}

// Each thread has a share of neighbouring tasks, which keeps its cache and the hardware
// prefetchers useful. Having done its own, it helps with the others'.
class Batch {
 public:
  Batch(std::size_t count, std::size_t threads, void (*call)(const void*, std::size_t),
        const void* task)
      : call_(call), task_(task), shares_(threads), first_failed_(count) {
    for (std::size_t t = 0; t < threads; ++t) {
      shares_[t].next = count * t / threads;
      shares_[t].last = count * (t + 1) / threads;
    }
  }

  void work(std::size_t own) {
    in_task = true;
    for (std::size_t t = own; t < own + shares_.size(); ++t) {
      Share& share = shares_[t % shares_.size()];
      for (std::size_t i = share.next++; i < share.last; i = share.next++) attempt(i);
    }
    in_task = false;
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct alignas(64) Share {
    std::atomic<std::size_t> next;
    std::size_t last;
  };

  void attempt(std::size_t i) {
    if (i > first_failed_.load(std::memory_order_relaxed)) return;
    try {
      call_(task_, i);
    } catch (...) {
      const std::lock_guard guard(lock_);
      if (i > first_failed_) return;
      first_failed_ = i;
      failure_ = std::current_exception();
    }
  }

  void (*call_)(const void*, std::size_t);
  const void* task_;
  std::vector<Share> shares_;
  std::atomic<std::size_t> first_failed_;
  std::exception_ptr failure_;
  std::mutex lock_;
};

}  // namespace

int thread_count() {
  static const int cores = tbb::info::default_concurrency();
  if (in_task) return 1;
  return wanted_threads == 0 ? cores : wanted_threads;
}

void set_threads(int threads) {
  if (threads < 0 || threads > most_threads) {
    throw InputError(
        fmt::format("the number of threads must lie in [0, {}], not {}", most_threads, threads));
  }
  wanted_threads = threads;
}

ThreadLimit::ThreadLimit(int threads) : previous_(wanted_threads) {
  if (threads != 0) set_threads(threads);
}

ThreadLimit::~ThreadLimit() { wanted_threads = previous_; }

void run_tasks(std::size_t count, void (*call)(const void*, std::size_t), const void* task) {
  const std::size_t threads = count <= 1 ? 1 : std::min<std::size_t>(thread_count(), count);
  if (threads == 1) {
    for (std::size_t i = 0; i < count; ++i) call(task, i);
    return;
  }
  Batch batch(count, threads, call, task);
  arena_of(thread_count()).execute([&] {
    const auto work = [&] { batch.work(tbb::this_task_arena::current_thread_index()); };
    tbb::task_group helpers;
    for (std::size_t t = 1; t < threads; ++t) helpers.run(work);
    helpers.run_and_wait(work);
  });
  batch.rethrow();
}

void counts_to_offsets(std::span<std::uint64_t> offsets) {
  constexpr std::size_t grain = 1 << 18;
  offsets[0] = 0;
  const auto block = [&](std::size_t index) {
    return offsets.subspan(index * grain, std::min(grain, offsets.size() - index * grain));
  };
  const std::size_t blocks = (offsets.size() + grain - 1) / grain;
  parallel_tasks(blocks, [&](std::size_t i) {
    const auto part = block(i);
    std::partial_sum(part.begin(), part.end(), part.begin());
  });
  if (blocks == 1) return;
  Buffer<std::uint64_t> carry(blocks, 0);
  for (std::size_t i = 1; i < blocks; ++i) carry[i] = carry[i - 1] + block(i - 1).back();
  parallel_tasks(blocks - 1, [&](std::size_t i) {
    const std::uint64_t before = carry[i + 1];
    for (std::uint64_t& offset : block(i + 1)) offset += before;
  });
}

}  // namespace bellmax
