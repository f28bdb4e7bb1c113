// The hot loops of the sweep engine. See routines.hpp.
#pragma once

#include <cstdint>

namespace flashmmd::cpu {

// The labellings that walk the sorted rows together: one word of marks. Every [lane] below has this many.
constexpr int kWalkLabellings = 64;

// One exponential at one node: state = decay * state + weight, and then sum += Re(gain * state^2).
struct RealStep {
  double decay, gain;
};

struct ComplexStep {
  double decay_re, decay_im, gain_re, gain_im;
};

struct Walker {
  double state_re[kWalkLabellings], state_im[kWalkLabellings], sum[kWalkLabellings];
};

struct SweepRoutines {
  // weights[v][lane] = the sum of (rows * mark - marked[lane]) over positions starts[v] .. starts[v + 1] - 1.
  void (*centre_marks)(const uint64_t* marks, const int64_t* starts, int count, double rows,
                       const double* marked, double* weights);
  // sums[k][lane] += the sum over v of factors[k * stride + v] * weights[v][lane].
  void (*add_products)(const double* weights, int count, const double* factors, int64_t stride, int64_t sets,
                       double* sums);
  void (*walk_real)(const double* weights, int count, const RealStep* steps, Walker& walker);
  void (*walk_complex)(const double* weights, int count, const ComplexStep* steps, Walker& walker);
};

}  // namespace flashmmd::cpu
