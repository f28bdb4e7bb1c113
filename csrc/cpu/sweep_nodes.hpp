// The points that a sweep visits.
//
// Equal rows are one node. A smooth kernel needs fewer still: over a short stretch, a panel, it is a
// polynomial, so the panel's rows can hand their weights to the Chebyshev points that interpolate it.
#pragma once

#include <cstdint>
#include <vector>

namespace flashmmd::cpu {

constexpr int kPanelNodes = 16;

struct SortedColumn {
  int64_t size;
  const double* values;   // distinct and ascending
  const int64_t* starts;  // value v is that of the sorted rows starts[v] .. starts[v + 1] - 1
};

// Values begin .. end - 1: a panel, or each a node of its own.
struct Span {
  int64_t begin, end;
  bool is_panel;
};

struct SweepNodes {
  SweepNodes(const SortedColumn& column, double panel_width);

  int64_t size() const { return int64_t(gaps.size()) - 1; }

  std::vector<Span> spans;
  std::vector<double> gaps;  // before each node and after the last; infinite at both ends
};

// shares[node * stride + v]: what each of the panel's nodes gets of value first + v.
void panel_shares(const SortedColumn& column, const Span& panel, int64_t first, int count, int64_t stride,
                  double* shares);

// How many rows each node stands for.
void node_masses(const SortedColumn& column, const SweepNodes& nodes, double* masses);

}  // namespace flashmmd::cpu
