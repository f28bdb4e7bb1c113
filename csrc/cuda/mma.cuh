// One warp's tensor-core product D += A B, with A 16 x 16 and B 16 x 8 in half precision, and D in float32.
//
// With g = lane / 4 and t = lane % 4, and two halves to a register, the lower index in the lower bits:
//   a[0] = A[g][2t, 2t+1]        a[1] = A[g+8][2t, 2t+1]
//   a[2] = A[g][2t+8, 2t+9]      a[3] = A[g+8][2t+8, 2t+9]
//   b0 = B[2t, 2t+1][g]          b1 = B[2t+8, 2t+9][g]
//   d[0], d[1] = D[g][2t, 2t+1]  d[2], d[3] = D[g+8][2t, 2t+1]
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>

namespace flashmmd::cuda {

__device__ __forceinline__ void multiply_add(float (&d)[4], const uint32_t (&a)[4], uint32_t b0,
                                             uint32_t b1) {
#if !defined(__CUDACC__)
  harness::mma_m16n8k16(d, a, b0, b1);
#elif __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#elif __CUDA_ARCH__ < 750
  __trap();  // Volta lacks this instruction, so the host does not launch these kernels there.
#else
  // Turing multiplies half the depth at a time.
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b0 : b1));
  }
#endif
}

__device__ __forceinline__ uint32_t pack_halves(float low, float high) {
  return uint32_t(__half_as_ushort(__float2half_rn(low))) | uint32_t(__half_as_ushort(__float2half_rn(high)))
                                                                << 16;
}

__device__ __forceinline__ float unpack_half(uint32_t halves, int which) {
  return __half2float(__ushort_as_half(uint16_t(halves >> 16 * which)));
}

}  // namespace flashmmd::cuda
