#pragma once

#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/scan.h>

#include "runtime.cuh"

// The two Thrust patterns that preparing a model comes down to.
namespace bellmax::gpu {

/// Queues `body(i)` for each i < count.
template <class Body>
void for_each_index(const Stream& stream, std::uint32_t count, const Body& body) {
  stream.thrust([&](const auto& policy) {
    thrust::for_each_n(policy, thrust::counting_iterator<std::uint32_t>(0), count, body);
  });
}

/// Turns `count` counts into offsets, of which there is one more. Returns the total.
template <class T>
T scan_counts(Stream& stream, T* counts, std::size_t count) {
  check(cudaMemsetAsync(counts + count, 0, sizeof(T), stream.get()), "clearing");
  stream.thrust([&](const auto& policy) {
    thrust::exclusive_scan(policy, counts, counts + count + 1, counts);
  });
  return stream.download(counts + count);
}

}  // namespace bellmax::gpu
