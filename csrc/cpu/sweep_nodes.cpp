#include "cpu/sweep_nodes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/compensated.hpp"

namespace flashmmd::cpu {
namespace {

constexpr int kFewestPanelValues = kPanelNodes * 3 / 2;
constexpr int kBatch = 32;

// On [0, 1], with both ends.
struct ChebyshevPoints {
  ChebyshevPoints() {
    for (int a = 0; a < kPanelNodes; ++a) at[a] = (1 - std::cos(std::acos(-1.0) * a / (kPanelNodes - 1))) / 2;
    for (int a = 0; a < kPanelNodes; ++a) {
      double product = 1;
      for (int b = 0; b < kPanelNodes; ++b) product *= a == b ? 1 : at[a] - at[b];
      scale[a] = 1 / product;
    }
  }

  double at[kPanelNodes], scale[kPanelNodes];
};

const ChebyshevPoints points;

}  // namespace

SweepNodes::SweepNodes(const SortedColumn& column, double panel_width) {
  const double* values = column.values;
  for (int64_t begin = 0, end; begin < column.size; begin = end) {
    end = begin + kFewestPanelValues;
    const bool is_panel = end <= column.size && values[end - 1] - values[begin] <= panel_width;
    if (!is_panel) end = begin + 1;
    while (is_panel && end < column.size && values[end] - values[begin] <= panel_width) ++end;

    gaps.push_back(begin ? values[begin] - values[begin - 1] : std::numeric_limits<double>::infinity());
    for (int a = 1; is_panel && a < kPanelNodes; ++a) {
      gaps.push_back((values[end - 1] - values[begin]) * (points.at[a] - points.at[a - 1]));
    }
    if (is_panel || spans.empty() || spans.back().is_panel) spans.push_back({begin, end, is_panel});
    spans.back().end = end;
  }
  gaps.push_back(std::numeric_limits<double>::infinity());
}

void panel_shares(const SortedColumn& column, const Span& panel, int64_t first, int count, int64_t stride,
                  double* shares) {
  const double lowest = column.values[panel.begin], width = column.values[panel.end - 1] - lowest;
  // Lagrange's polynomials, as the product of the factors before a node and of those after it.
  for (int start = 0; start < count; start += kBatch) {
    const int size = std::min(kBatch, count - start);
    double x[kBatch], before[kBatch], after[kBatch];
    for (int v = 0; v < size; ++v) {
      x[v] = (column.values[first + start + v] - lowest) / width;
      before[v] = after[v] = 1;
    }
    for (int a = 0; a < kPanelNodes; ++a) {
      for (int v = 0; v < size; ++v) {
        shares[a * stride + start + v] = before[v] * points.scale[a];
        before[v] *= x[v] - points.at[a];
      }
    }
    for (int a = kPanelNodes - 1; a >= 0; --a) {
      for (int v = 0; v < size; ++v) {
        shares[a * stride + start + v] *= after[v];
        after[v] *= x[v] - points.at[a];
      }
    }
  }
}

void node_masses(const SortedColumn& column, const SweepNodes& nodes, double* masses) {
  const auto copies = [&](int64_t v) { return double(column.starts[v + 1] - column.starts[v]); };
  for (const Span& span : nodes.spans) {
    if (!span.is_panel) {
      for (int64_t v = span.begin; v < span.end; ++v) *masses++ = copies(v);
      continue;
    }
    CompensatedSum sums[kPanelNodes] = {};
    for (int64_t first = span.begin; first < span.end; first += kBatch) {
      const auto count = int(std::min<int64_t>(kBatch, span.end - first));
      double shares[kPanelNodes * kBatch];
      panel_shares(column, span, first, count, kBatch, shares);
      for (int a = 0; a < kPanelNodes; ++a) {
        double sum = 0;
        for (int v = 0; v < count; ++v) sum += shares[a * kBatch + v] * copies(first + v);
        sums[a].add(sum);
      }
    }
    for (const CompensatedSum& sum : sums) *masses++ = sum.value();
  }
}

}  // namespace flashmmd::cpu
