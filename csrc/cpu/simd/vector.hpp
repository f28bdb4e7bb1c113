// The thin vector layer. Only this file uses intrinsics; the rest is written with vector extensions.
#pragma once

#include <cstdint>

#if defined(FLASHMMD_EMULATE_AVX512)
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#elif defined(FLASHMMD_NEON)
#include <arm_neon.h>
#elif defined(__x86_64__)
#include <immintrin.h>
#endif

#include "core/portable.hpp"

#define FLASHMMD_INLINE inline __attribute__((always_inline))
#define FLASHMMD_INLINE_LAMBDA __attribute__((always_inline))
#define FLASHMMD_UNROLL _Pragma("GCC unroll 16")

namespace flashmmd::cpu::FLASHMMD_ISA {

constexpr int kVectorBytes = FLASHMMD_VECTOR_BYTES;
#if FLASHMMD_VECTOR_BYTES == 64 || defined(FLASHMMD_NEON)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif
#ifdef __FMA__
constexpr bool kHasFma = true;
#else
constexpr bool kHasFma = false;
#endif

template <class T>
constexpr int kLanes = kVectorBytes / int(sizeof(T));

template <class T, int kCount>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kCount * sizeof(T))));
};

template <class T, int kCount = kLanes<T>>
using Vector = typename VectorOf<T, kCount>::Type;

using Bits = Vector<uint64_t>;
using Doubles = Vector<double>;
using Floats = Vector<float>;
using Ints = Vector<int32_t>;
using Shorts = Vector<int16_t>;

template <class V, class T>
FLASHMMD_INLINE V load(const T* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof(V));
  return value;
}

template <class V, class T>
FLASHMMD_INLINE void store(T* to, V value) {
  __builtin_memcpy(to, &value, sizeof(V));
}

// Stops GCC from loading the value again at each use.
template <class V>
FLASHMMD_INLINE V in_register(V value) {
#if defined(__x86_64__) && !defined(FLASHMMD_EMULATE_AVX512)
  asm("" : "+v"(value));
#elif defined(FLASHMMD_NEON)
  asm("" : "+w"(value));
#endif
  return value;
}

// Also has it computed here and as written: left to regroup a long expression, GCC runs out of registers.
template <class V>
FLASHMMD_INLINE V in_order(V value) {
#if defined(__x86_64__) && !defined(FLASHMMD_EMULATE_AVX512)
  asm volatile("" : "+v"(value));
#endif
  return value;
}

// An integer that is computed here, and whose origin the compiler forgets. x86 has few registers for them.
FLASHMMD_INLINE uint64_t opaque(uint64_t value) {
#ifdef __x86_64__
  asm volatile("" : "+r"(value));
#endif
  return value;
}

// Stops the compiler from keeping in registers what the code keeps in memory.
FLASHMMD_INLINE void forget_memory() { asm volatile("" ::: "memory"); }

#ifdef FLASHMMD_NEON
// These merge with a subtraction into one instruction.
FLASHMMD_INLINE Floats absolute(Floats x) { return Floats(vabsq_f32(float32x4_t(x))); }
FLASHMMD_INLINE Doubles absolute(Doubles x) { return Doubles(vabsq_f64(float64x2_t(x))); }
#else
FLASHMMD_INLINE Floats absolute(Floats x) { return Floats(Vector<uint32_t>(x) & 0x7FFFFFFFu); }
FLASHMMD_INLINE Doubles absolute(Doubles x) { return Doubles(Bits(x) & (~uint64_t(0) >> 1)); }
#endif

#ifdef FLASHMMD_NEON
FLASHMMD_INLINE Floats square_root(Floats x) { return Floats(vsqrtq_f32(float32x4_t(x))); }
FLASHMMD_INLINE Doubles square_root(Doubles x) { return Doubles(vsqrtq_f64(float64x2_t(x))); }
#elif !defined(__x86_64__)
template <class V>
FLASHMMD_INLINE V square_root(V x) {
  for (unsigned lane = 0; lane < sizeof(V) / sizeof(x[0]); ++lane) x[lane] = __builtin_sqrt(x[lane]);
  return x;
}
#elif defined(FLASHMMD_EMULATE_AVX512)
FLASHMMD_INLINE Floats square_root(Floats x) { return _mm512_sqrt_ps(x); }
FLASHMMD_INLINE Doubles square_root(Doubles x) { return _mm512_sqrt_pd(x); }
#elif FLASHMMD_VECTOR_BYTES == 64
// The unmasked forms set off a false warning about an uninitialised value in GCC 12.
FLASHMMD_INLINE Floats square_root(Floats x) { return _mm512_maskz_sqrt_ps(0xFFFF, x); }
FLASHMMD_INLINE Doubles square_root(Doubles x) { return _mm512_maskz_sqrt_pd(0xFF, x); }
#elif FLASHMMD_VECTOR_BYTES == 32
FLASHMMD_INLINE Floats square_root(Floats x) { return _mm256_sqrt_ps(x); }
FLASHMMD_INLINE Doubles square_root(Doubles x) { return _mm256_sqrt_pd(x); }
#else
FLASHMMD_INLINE Floats square_root(Floats x) { return _mm_sqrt_ps(x); }
FLASHMMD_INLINE Doubles square_root(Doubles x) { return _mm_sqrt_pd(x); }
#endif

// The first and the second half of the lanes, in float64.
struct Widened {
  Doubles low, high;
};

FLASHMMD_INLINE Widened widen(Floats x) {
#ifdef FLASHMMD_NEON
  return {Doubles(vcvt_f64_f32(vget_low_f32(float32x4_t(x)))), Doubles(vcvt_high_f64_f32(float32x4_t(x)))};
#elif !defined(__x86_64__) || defined(FLASHMMD_EMULATE_AVX512)
  Widened wide;
  for (int i = 0; i < kLanes<double>; ++i) wide.low[i] = x[i], wide.high[i] = x[kLanes<double> + i];
  return wide;
#elif FLASHMMD_VECTOR_BYTES == 64
  return {_mm512_maskz_cvtps_pd(0xFF, _mm512_maskz_extractf32x8_ps(0xFF, x, 0)),
          _mm512_maskz_cvtps_pd(0xFF, _mm512_maskz_extractf32x8_ps(0xFF, x, 1))};
#elif FLASHMMD_VECTOR_BYTES == 32
  return {_mm256_cvtps_pd(_mm256_castps256_ps128(x)), _mm256_cvtps_pd(_mm256_extractf128_ps(x, 1))};
#else
  return {_mm_cvtps_pd(x), _mm_cvtps_pd(_mm_movehl_ps(x, x))};
#endif
}

FLASHMMD_INLINE Shorts absolute(Shorts x) { return x < 0 ? -x : x; }

// The products of the lanes, added two by two.
FLASHMMD_INLINE Ints multiply_pairs(Shorts a, Shorts b) {
#ifdef FLASHMMD_NEON
  const auto x = int16x8_t(a), y = int16x8_t(b);
  return Ints(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
#elif !defined(__x86_64__) || defined(FLASHMMD_EMULATE_AVX512)
  Ints sums;
  for (int i = 0; i < kLanes<int32_t>; ++i) sums[i] = a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1];
  return sums;
#elif FLASHMMD_VECTOR_BYTES == 64
  return Ints(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif FLASHMMD_VECTOR_BYTES == 32
  return Ints(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#else
  return Ints(_mm_madd_epi16(__m128i(a), __m128i(b)));
#endif
}

// The 64-bit products of the lanes' low halves.
FLASHMMD_INLINE Bits multiply_low(Bits a, Bits b) {
#ifdef FLASHMMD_NEON
  return Bits(vmull_u32(vmovn_u64(uint64x2_t(a)), vmovn_u64(uint64x2_t(b))));
#elif !defined(__x86_64__) || defined(FLASHMMD_EMULATE_AVX512)
  return (a & 0xFFFFFFFFu) * (b & 0xFFFFFFFFu);
#elif FLASHMMD_VECTOR_BYTES == 64
  return Bits(_mm512_maskz_mul_epu32(0xFF, __m512i(a), __m512i(b)));
#elif FLASHMMD_VECTOR_BYTES == 32
  return Bits(_mm256_mul_epu32(__m256i(a), __m256i(b)));
#else
  return Bits(_mm_mul_epu32(__m128i(a), __m128i(b)));
#endif
}

// Function::of(a, b, c), bit by bit: one instruction where there is ternary logic.
template <class Function>
FLASHMMD_INLINE Bits bitwise(Bits a, Bits b, Bits c) {
#if FLASHMMD_VECTOR_BYTES == 64
  constexpr int truth_table = Function::of(0xF0, 0xCC, 0xAA) & 0xFF;
  return Bits(_mm512_ternarylogic_epi64(__m512i(a), __m512i(b), __m512i(c), truth_table));
#else
  return Function::of(a, b, c);
#endif
}

struct Majority {
  template <class T>
  static FLASHMMD_INLINE constexpr T of(T a, T b, T c) {
    return (b & c) | (a & (b ^ c));
  }
};

#ifdef FLASHMMD_NEON
// A bit-select: a decides where b and c differ.
template <>
FLASHMMD_INLINE Bits bitwise<Majority>(Bits a, Bits b, Bits c) {
  return Bits(vbslq_u64(uint64x2_t(b ^ c), uint64x2_t(a), uint64x2_t(b)));
}
#endif

// The sums of the lanes of a and of b.
FLASHMMD_INLINE Vector<double, 2> lane_sums(Doubles a, Doubles b) {
#if FLASHMMD_VECTOR_BYTES == 64
  using Half = Vector<double, 4>;
  const Doubles wide = Doubles{a[0], b[0], a[2], b[2], a[4], b[4], a[6], b[6]} +
                       Doubles{a[1], b[1], a[3], b[3], a[5], b[5], a[7], b[7]};
  const Half mixed = Half{wide[0], wide[1], wide[2], wide[3]} + Half{wide[4], wide[5], wide[6], wide[7]};
#elif FLASHMMD_VECTOR_BYTES == 32
  const Doubles mixed = Doubles{a[0], b[0], a[2], b[2]} + Doubles{a[1], b[1], a[3], b[3]};
#endif
#if FLASHMMD_VECTOR_BYTES >= 32
  return Vector<double, 2>{mixed[0], mixed[1]} + Vector<double, 2>{mixed[2], mixed[3]};
#elif defined(FLASHMMD_NEON)
  return Doubles(vpaddq_f64(float64x2_t(a), float64x2_t(b)));
#else
  return Doubles{a[0], b[0]} + Doubles{a[1], b[1]};
#endif
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
