// Stands in for CUDA's header of this name, so that a C++ compiler can build csrc/cuda and run it on the CPU.
// For tests only. It has just what that code uses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <tuple>

#define CUDART_VERSION 12000
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Blocks run one at a time, and AddressSanitizer guards static arrays.
#define __shared__ static

struct dim3 {
  unsigned x;
  dim3(unsigned size = 1) : x(size) {}
};
struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};
inline uint4 make_uint4(uint32_t x, uint32_t y, uint32_t z, uint32_t w) { return {x, y, z, w}; }

extern dim3 threadIdx, blockIdx, gridDim;

namespace harness {

template <class To, class From>
To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof(To));
  return to;
}

// fibers.cpp
void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& kernel);
uint64_t shuffle_xor(unsigned mask, uint64_t value, int lane_mask);
void mma_m16n8k16(float (&d)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1);
extern bool faulty_tensor_cores;

[[noreturn]] void fail(const char* message);

}  // namespace harness

void __syncthreads();

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lane_mask) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = harness::shuffle_xor(mask, bits, lane_mask);
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

// Fibers switch only at barriers, so these need no lock.
template <class T>
void atomicAdd(T* to, T value) {
  *to += value;
}
template <class T>
void atomicMin(T* to, T value) {
  if (value < *to) *to = value;
}

inline int __popcll(unsigned long long word) { return __builtin_popcountll(word); }
inline float __uint_as_float(uint32_t bits) { return harness::bit_cast<float>(bits); }
inline uint32_t __float_as_uint(float value) { return harness::bit_cast<uint32_t>(value); }
inline long long __double_as_longlong(double value) { return harness::bit_cast<long long>(value); }
inline float __fdividef(float a, float b) { return a / b; }

// runtime.cpp
enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidDevice,
  cudaErrorLaunchFailure,
  cudaErrorNoDevice,
  cudaErrorInsufficientDriver
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
constexpr unsigned cudaStreamNonBlocking = 1;
using cudaStream_t = struct Stream*;
struct cudaDeviceProp {
  char name[256];
  int major, minor, multiProcessorCount;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

#define HARNESS_API extern "C" [[nodiscard]] __attribute__((visibility("default")))
const char* cudaGetErrorString(cudaError_t error);
HARNESS_API cudaError_t cudaGetLastError();
HARNESS_API cudaError_t cudaDriverGetVersion(int* version);
HARNESS_API cudaError_t cudaGetDeviceCount(int* count);
HARNESS_API cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
HARNESS_API cudaError_t cudaGetDevice(int* device);
HARNESS_API cudaError_t cudaSetDevice(int device);
HARNESS_API cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
HARNESS_API cudaError_t cudaMalloc(void** memory, size_t bytes);
HARNESS_API cudaError_t cudaFree(void* memory);
HARNESS_API cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
HARNESS_API cudaError_t cudaStreamDestroy(cudaStream_t stream);
HARNESS_API cudaError_t cudaStreamSynchronize(cudaStream_t stream);
HARNESS_API cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream);
HARNESS_API cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                        cudaStream_t stream);

namespace harness {
cudaError_t enqueue_launch(const cudaLaunchConfig_t& config, std::function<void()> kernel);
}

template <class... Parameters, class... Arguments>
[[nodiscard]] cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                                             Arguments&&... arguments) {
  return harness::enqueue_launch(
      *config, [kernel, copied = std::tuple<Parameters...>(arguments...)] { std::apply(kernel, copied); });
}
