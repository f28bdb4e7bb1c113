// Zeroed, cache-line-aligned memory. Large buffers take up pages only as they are touched.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

#include "cpu/routines.hpp"

namespace flashmmd::cpu {

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t size) : memory_(std::calloc(size_t(size) * sizeof(T) + kLineBytes, 1)) {
    if (!memory_) throw std::bad_alloc();
    data_ = reinterpret_cast<T*>(round_up(reinterpret_cast<uintptr_t>(memory_.get()), kLineBytes));
  }

  T* data() const { return data_; }
  T& operator[](int64_t index) const { return data_[index]; }
  explicit operator bool() const { return bool(memory_); }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  std::unique_ptr<void, Free> memory_;
  T* data_ = nullptr;
};

}  // namespace flashmmd::cpu
