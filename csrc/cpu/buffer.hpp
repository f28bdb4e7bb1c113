// Zeroed, cache-line-aligned memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace flashmmd::cpu {

struct Release {
  void* block = nullptr;
  size_t mapped_bytes = 0;  // 0 for a block from the heap
  void operator()(void*) const;
};

// The size of the largest cache, or 0 where the system does not say.
int64_t last_cache_bytes();

// Throws std::bad_alloc.
std::unique_ptr<void, Release> allocate_zeroed(size_t bytes);

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t size) : memory_(allocate_zeroed(size_t(size) * sizeof(T))) {}

  T* data() const { return static_cast<T*>(memory_.get()); }
  T& operator[](int64_t index) const { return data()[index]; }
  explicit operator bool() const { return bool(memory_); }

 private:
  std::unique_ptr<void, Release> memory_{nullptr, Release{}};
};

}  // namespace flashmmd::cpu
