#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <utility>

namespace [[gnu::visibility("default")]] bellmax {

namespace detail {
/// realloc, with huge pages for large blocks. @throws ResourceError if memory does not suffice.
void* reallocate(void* block, std::size_t old_count, std::size_t count, std::size_t item_bytes);
void release(void* block) noexcept;
}  // namespace detail

/// An array of plain data. Unlike std::vector it leaves new items uninitialised, so that the
/// threads that fill it touch its pages first; it grows by remapping pages, without a second
/// copy; and it can stand for memory that the caller owns.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;

  Buffer() = default;
  explicit Buffer(std::size_t count) { resize(count); }
  Buffer(std::size_t count, T value) : Buffer(count) { std::fill_n(data_, count, value); }
  explicit Buffer(std::span<const T> items) { append(items); }
  Buffer(std::initializer_list<T> items) { append({items.begin(), items.size()}); }
  Buffer(const Buffer& other) { append(other); }
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() {
    if (capacity_ > 0) detail::release(data_);
  }

  /// A view of `items`, which must outlive it. Call `own` before writing through it.
  static Buffer borrow(std::span<const T> items) {
    Buffer view;
    view.data_ = const_cast<T*>(items.data());
    view.size_ = items.size();
    return view;
  }
  /// Copies borrowed items; does nothing to owned ones.
  void own() {
    if (capacity_ < size_) set_capacity(size_);
  }

  void reserve(std::size_t count) {
    if (count > capacity_) set_capacity(std::max(count, size_));
  }
  void resize(std::size_t count) {
    if (count > capacity_) set_capacity(std::max({count, size_, capacity_ + capacity_ / 2}));
    size_ = count;
  }
  void resize(std::size_t count, T value) {
    const std::size_t old_size = size_;
    resize(count);
    if (count > old_size) std::fill(data_ + old_size, data_ + count, value);
  }
  void push_back(T item) {
    if (size_ >= capacity_) [[unlikely]] {
      set_capacity(size_ + size_ / 2 + 8);
    }
    data_[size_++] = item;
  }
  void append(std::span<const T> items) {
    resize(size_ + items.size());
    std::copy(items.begin(), items.end(), end() - items.size());
  }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return size_ * sizeof(T); }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] T* data() { return data_; }
  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] T* begin() { return data_; }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] T* end() { return data_ + size_; }
  [[nodiscard]] const T* end() const { return data_ + size_; }
  [[nodiscard]] T& back() { return data_[size_ - 1]; }
  [[nodiscard]] const T& back() const { return data_[size_ - 1]; }
  T& operator[](std::size_t index) { return data_[index]; }
  const T& operator[](std::size_t index) const { return data_[index]; }

  friend bool operator==(const Buffer& left, const Buffer& right) {
    return std::equal(left.begin(), left.end(), right.begin(), right.end());
  }

 private:
  void set_capacity(std::size_t count) {
    const bool owned = capacity_ > 0;
    T* block =
        static_cast<T*>(detail::reallocate(owned ? data_ : nullptr, capacity_, count, sizeof(T)));
    if (!owned) std::copy_n(data_, size_, block);
    data_ = block;
    capacity_ = count;
  }

  T* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;  // 0 while borrowed
};

}  // namespace bellmax
