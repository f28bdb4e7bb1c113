// Marks the code that the CPU and CUDA engines share.
#pragma once

// Always inlined, so that no copy built for a wider instruction set is left for the linker to pick.
#ifdef __CUDACC__
#define FLASHMMD_SHARED __host__ __device__ __forceinline__
#else
#define FLASHMMD_SHARED inline __attribute__((always_inline))
#endif

namespace flashmmd {

template <class T>
FLASHMMD_SHARED constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
FLASHMMD_SHARED constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

template <class T, class U>
FLASHMMD_SHARED constexpr T ceil_div(T value, U step) {
  return (value + T(step) - 1) / T(step);
}

template <class T, class U>
FLASHMMD_SHARED constexpr T round_up(T value, U step) {
  return ceil_div(value, step) * T(step);
}

}  // namespace flashmmd
