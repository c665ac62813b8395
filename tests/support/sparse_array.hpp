#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <new>
#include <span>
#include <vector>

namespace bellmax::test {

/// A vast array, of which only the last items take memory.
template <class T>
class SparseArray {
 public:
  SparseArray(std::size_t unused, const std::vector<T>& last) {
    const std::size_t count = unused + last.size();
    void* block = mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    items_ = {static_cast<T*>(block), count};
    std::ranges::copy(last, items_.last(last.size()).begin());
  }
  SparseArray(const SparseArray&) = delete;
  SparseArray& operator=(const SparseArray&) = delete;
  ~SparseArray() { munmap(items_.data(), items_.size_bytes()); }

  [[nodiscard]] std::span<T> items() const { return items_; }

 private:
  std::span<T> items_;
};

}  // namespace bellmax::test
