// Carry-save adders on bit planes, in the fewest instructions that each instruction set allows. Four bits
// enter a plane in two steps, begin_adding and finish_adding, and leave two for the next plane.
#pragma once

#include "cpu/simd/vector.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

// Two bits of one weight, in each position.
struct Addends {
  Bits first, second;
};

#if FLASHMMD_VECTOR_BYTES == 64 || defined(FLASHMMD_NEON)

// With three-input logic, plain full adders are the shortest.
FLASHMMD_INLINE Addends addends_of(Bits u, Bits v) { return {u, v}; }

struct Parity {
  template <class T>
  static FLASHMMD_INLINE constexpr T of(T a, T b, T c) {
    return a ^ (b ^ c);
  }
};

#ifdef FLASHMMD_NEON
// Returns the carry.
FLASHMMD_INLINE Bits add_two(Bits& sum, Addends bits) {
  const Bits carry = bitwise<Majority>(sum, bits.first, bits.second);
  sum = bitwise<Parity>(sum, bits.first, bits.second);
  return carry;
}
#else
// A full adder's carry, from two of its inputs and its sum.
struct CarryOfSum {
  template <class T>
  static FLASHMMD_INLINE constexpr T of(T a, T b, T sum) {
    return (a & b) | (~sum & (a ^ b));
  }
};

// Returns the carry. Ternary logic overwrites its first operand, so that is always one with no later use.
FLASHMMD_INLINE Bits add_two(Bits& sum, Addends bits) {
  const Bits before = sum;
  sum = bitwise<Parity>(bits.first, before, bits.second);
  return bitwise<CarryOfSum>(before, bits.second, sum);
}

// One instruction both classifies a pair and adds it, so the rows' labels go in as they are.
struct PairAddends {
  Bits row0, column0, row1, column1;
  bool is_both;
};

struct PlusBoth {
  template <class T>
  static FLASHMMD_INLINE constexpr T of(T row, T sum, T column) {
    return sum ^ (row & column);
  }
};

// The carry out of two additions, from the low bit before, between and after them.
struct CarryOfSteps {
  template <class T>
  static FLASHMMD_INLINE constexpr T of(T before, T between, T after) {
    return (before & ~between) | (between & ~after);
  }
};

FLASHMMD_INLINE Bits add_two(Bits& sum, const PairAddends& pairs) {
  const auto step = [&](Bits to, Bits row, Bits column) FLASHMMD_INLINE_LAMBDA {
    return pairs.is_both ? bitwise<PlusBoth>(row, to, column) : bitwise<Parity>(row, to, column);
  };
  const Bits before = sum, between = step(before, pairs.row0, pairs.column0);
  sum = step(between, pairs.row1, pairs.column1);
  return bitwise<CarryOfSteps>(before, between, sum);
}

FLASHMMD_INLINE PairAddends split_addends(Bits r0, Bits c0, Bits r1, Bits c1) {
  return {r0, c0, r1, c1, false};
}
FLASHMMD_INLINE PairAddends both_addends(Bits r0, Bits c0, Bits r1, Bits c1) {
  return {r0, c0, r1, c1, true};
}
#endif

template <class Two>
FLASHMMD_INLINE Bits begin_adding(Bits& sum, const Two& bits) {
  return add_two(sum, bits);
}

template <class Two>
FLASHMMD_INLINE Addends finish_adding(Bits& sum, Bits pending, const Two& bits) {
  return {pending, add_two(sum, bits)};
}

#else

// With two-input logic, holding u and v as (u, u ^ v) lets two full adders take 8 instructions and not 10
// (Demenkov, Kojevnikov, Kulikov and Yaroslavtsev, 2010).
FLASHMMD_INLINE Addends addends_of(Bits u, Bits v) { return {u, in_order(u ^ v)}; }

// Returns the carry.
FLASHMMD_INLINE Bits add_two(Bits& sum, Addends bits) {
  const Bits carry = sum ^ (~bits.second & (bits.first ^ sum));
  sum ^= bits.second;
  return carry;
}

// Returns where the carry differs from the new sum.
FLASHMMD_INLINE Bits begin_adding(Bits& sum, Addends bits) {
  const Bits mixed = in_order(bits.second | (bits.first ^ sum));
  sum = in_order(sum ^ bits.second);
  return mixed;
}

FLASHMMD_INLINE Addends finish_adding(Bits& sum, Bits pending, Addends bits) {
  const Bits first = in_order(pending ^ sum);
  const Bits differing = in_order(pending ^ (~bits.second & (bits.first ^ sum)));
  sum = in_order(sum ^ bits.second);
  return {first, differing};
}

#endif

#if FLASHMMD_VECTOR_BYTES != 64
using PairAddends = Addends;
FLASHMMD_INLINE Addends split_addends(Bits r0, Bits c0, Bits r1, Bits c1) {
  return addends_of(in_order(r0 ^ c0), r1 ^ c1);
}
FLASHMMD_INLINE Addends both_addends(Bits r0, Bits c0, Bits r1, Bits c1) {
  return addends_of(in_order(r0 & c0), r1 & c1);
}
#endif

}  // namespace flashmmd::cpu::FLASHMMD_ISA
