#include "support/parallel.hpp"

#include <omp.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <numeric>
#include <vector>

#include <fmt/core.h>

#include <bellmax/error.hpp>
#include <bellmax/solve.hpp>

namespace bellmax {

int thread_count() { return omp_in_parallel() != 0 ? 1 : omp_get_max_threads(); }

void set_threads(int threads) {
  constexpr int most = 1024;
  if (threads < 0 || threads > most) {
    throw InputError(
        fmt::format("the number of threads must lie in [0, {}], not {}", most, threads));
  }
  omp_set_num_threads(threads == 0 ? omp_get_num_procs() : threads);
}

ThreadLimit::ThreadLimit(int threads) : previous_(omp_get_max_threads()) {
  if (threads != 0) set_threads(threads);
}

ThreadLimit::~ThreadLimit() { omp_set_num_threads(previous_); }

void run_tasks(std::size_t count, void (*call)(const void*, std::size_t), const void* task) {
  if (count <= 1 || thread_count() == 1) {
    for (std::size_t i = 0; i < count; ++i) call(task, i);
    return;
  }
  std::atomic<std::size_t> first_failed = count;
  std::exception_ptr failure;
  std::mutex failure_lock;
  const auto attempt = [&](std::size_t i) {
    if (i > first_failed.load(std::memory_order_relaxed)) return;
    try {
      call(task, i);
    } catch (...) {
      const std::lock_guard guard(failure_lock);
      if (i < first_failed) {
        first_failed = i;
        failure = std::current_exception();
      }
    }
  };
  // Each thread has a share of neighbouring tasks, which keeps the hardware prefetchers going.
  // Having done its own, it helps with the others'.
  struct alignas(64) Share {
    std::atomic<std::size_t> next;
    std::size_t last;
  };
  const std::size_t threads = std::min<std::size_t>(thread_count(), count);
  std::vector<Share> shares(threads);
  for (std::size_t t = 0; t < threads; ++t) {
    shares[t].next = count * t / threads;
    shares[t].last = count * (t + 1) / threads;
  }
#pragma omp parallel
  {
    const auto own = static_cast<std::size_t>(omp_get_thread_num());
    for (std::size_t t = own; t < own + threads && own < threads; ++t) {
      Share& share = shares[t % threads];
      for (std::size_t i = share.next++; i < share.last; i = share.next++) attempt(i);
    }
  }
  if (failure) std::rethrow_exception(failure);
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
