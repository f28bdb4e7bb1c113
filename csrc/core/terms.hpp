// What the table engines sum in place of kernels.
#pragma once

#include "core/kernels.hpp"

namespace flashmmd {

// A term turns a pair of rows into a few numbers, its features. Below, t is the L1 distance or the squared
// Euclidean one.
//   exact        the kernel's value and its square, in float64
//   exponential  2^(rate t) - origin and 2^(2 rate t), in float32; origin 1 keeps a wide kernel's digits
//   moments      polynomials of w = top - gain / (t + shift), in float32; w must lie between -2 and 2
// With C(n) = 2 cos(n acos(w / 2)), moment 4 g + i - 1 is C(i) for g = 0 and C(4 g) C(i) after that, where i
// runs from 1 to 4. Together they span all polynomials up to the degree `features`, but for the constant.
enum class TermKind : int { exact, exponential, moments };

constexpr int kMomentGroup = 4, kMostMoments = 24;

struct Term {
  TermKind kind;
  int features;
  KernelSpec kernel;  // the other kinds read only its measure
  float rate, origin;
  float top, gain, shift;
  bool takes_root;  // whether the moments read the Euclidean distance in place of its square
};

}  // namespace flashmmd
