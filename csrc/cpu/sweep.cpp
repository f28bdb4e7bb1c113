#include "cpu/sweep.hpp"

#include <algorithm>
#include <utility>

#include "core/compensated.hpp"
#include "cpu/buffer.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {
namespace {

// The values whose tables all the labellings share, and those whose weights stay in the first cache.
constexpr int kSegment = 2048, kStretch = 32;
// A segment may end a panel of which it holds one value. The rest keeps the strides off powers of two.
constexpr int kSegmentNodes = kSegment + kPanelNodes + 4, kShareStride = kSegment + 8;
constexpr int kSegmentsPerReport = 8;
constexpr int kLanes = kWalkLabellings;

// At most kStretch values of one span.
struct Piece {
  const Span* span;
  int64_t value, node;
  int values, nodes;  // a panel's nodes come with its last piece
};

std::vector<Piece> pieces_of(const SweepNodes& nodes) {
  std::vector<Piece> pieces;
  int64_t node = 0;
  for (const Span& span : nodes.spans) {
    for (int64_t value = span.begin; value < span.end; value += kStretch) {
      const auto values = int(std::min<int64_t>(kStretch, span.end - value));
      pieces.push_back({&span, value, node, values,
                        !span.is_panel               ? values
                        : value + values == span.end ? kPanelNodes
                                                     : 0});
      node += pieces.back().nodes;
    }
  }
  return pieces;
}

void set_step(RealStep& step, double decay, double gain) { step = {decay, gain}; }
void set_step(ComplexStep& step, Complex decay, Complex gain) {
  step = {decay.real(), decay.imag(), gain.real(), gain.imag()};
}

// Each decay makes up for the rounding of those before, `owed`: evenly spaced rows would all round one way.
template <class T, class Step>
void fill_steps(const Exponential& term, const double* gaps, int64_t count, double& owed, Step* steps) {
  const T rate = narrowed<T>(term.rate), weight = narrowed<T>(term.weight);
  Fall<T> before(rate, gaps[0]);
  double carry = owed;
  for (int64_t i = 0; i < count; ++i) {
    const Fall<T> after(rate, gaps[i + 1]);
    const T lost = before.lost + carry, decay = 1.0 - lost;
    carry = std::real(lost) - (1 - std::real(decay));
    set_step(steps[i], decay, times(weight, times(after.drop, 2.0 - after.lost)));
    before = after;
  }
  owed = carry;
}

void walk(const SweepRoutines& routines, const double* weights, int count, const RealStep* steps,
          Walker& to) {
  routines.walk_real(weights, count, steps, to);
}

void walk(const SweepRoutines& routines, const double* weights, int count, const ComplexStep* steps,
          Walker& to) {
  routines.walk_complex(weights, count, steps, to);
}

template <class T, class Step>
void sweep_as(const Context& context, const SortedColumn& column, const SweepNodes& nodes,
              const std::vector<Exponential>& terms, const NodeScores& scores, const SortedLabels& labels,
              double* forms, double* products) {
  const SweepRoutines& routines = context.routines.sweep;
  const int64_t bands = ceil_div(labels.count, kLanes), rows = column.starts[column.size];
  const auto size = int64_t(terms.size());
  const Buffer<Walker> walkers(bands * size);
  const Buffer<double> marked(bands * kLanes), panels(bands * kPanelNodes * kLanes);
  const Buffer<double> scored(bands * scores.sets * kLanes + 1), shares(kPanelNodes * kShareStride);
  const Buffer<Step> steps(size * kSegmentNodes);
  const Buffer<CompensatedSum> totals(bands * (size + scores.sets) * kLanes);
  std::vector<double> owed(size);
  std::copy_n(labels.marked, labels.count, marked.data());

  const auto follow = [&](int64_t band, const Piece& start, const Piece& piece) {
    alignas(kLineBytes) double by_value[kStretch * kLanes];
    routines.centre_marks(labels.marks + band * rows, column.starts + piece.value, piece.values, double(rows),
                          &marked[band * kLanes], by_value);
    double* weights = by_value;
    if (piece.span->is_panel) {
      weights = &panels[band * kPanelNodes * kLanes];
      if (piece.value == piece.span->begin) std::fill_n(weights, kPanelNodes * kLanes, 0.0);
      routines.add_products(by_value, piece.values, &shares[piece.value - start.value], kShareStride,
                            kPanelNodes, weights);
    }
    if (piece.nodes == 0) return;
    for (int64_t t = 0; t < size; ++t) {
      walk(routines, weights, piece.nodes, &steps[t * kSegmentNodes + piece.node - start.node],
           walkers[band * size + t]);
    }
    if (scores.sets == 0) return;
    routines.add_products(weights, piece.nodes, scores.values + piece.node, nodes.size(), scores.sets,
                          &scored[band * scores.sets * kLanes]);
  };

  // A lane's sum for a term or, past those, for a set of scores.
  const auto total_of = [&](int64_t band, int64_t k) {
    return &totals[(band * (size + scores.sets) + k) * kLanes];
  };
  // At least once a segment, as the like terms of evenly spaced rows would all round one way in a long sum.
  const auto bank_sums = [&](int64_t band) {
    for (int64_t k = 0; k < size + scores.sets; ++k) {
      double* sums =
          k < size ? walkers[band * size + k].sum : &scored[(band * scores.sets + k - size) * kLanes];
      CompensatedSum* total = total_of(band, k);
      for (int lane = 0; lane < kLanes; ++lane) total[lane].add(std::exchange(sums[lane], 0));
    }
  };

  const std::vector<Piece> pieces = pieces_of(nodes);
  for (size_t begin = 0, end = 0, segments = 0; begin < pieces.size(); begin = end) {
    const Piece& start = pieces[begin];
    while (end < pieces.size() && pieces[end].value + pieces[end].values - start.value <= kSegment) ++end;
    const Piece& last = pieces[end - 1];
    const Context part = part_of(context, double(start.value) / double(column.size), 0);
    parallel_for(part, size + 1, [&](int64_t item, int) {
      if (item < size) {
        return fill_steps<T>(terms[item], &nodes.gaps[start.node], last.node + last.nodes - start.node,
                             owed[item], &steps[item * kSegmentNodes]);
      }
      for (const Piece* piece = &start; piece <= &last; ++piece) {
        if (!piece->span->is_panel) continue;
        panel_shares(column, *piece->span, piece->value, piece->values, kShareStride,
                     &shares[piece->value - start.value]);
      }
    });
    parallel_for(part, bands, [&](int64_t band, int) {
      for (const Piece* piece = &start; piece <= &last; ++piece) {
        follow(band, start, *piece);
        // Complex terms are hundreds of times their sum, and slow enough to afford this after every piece.
        if (piece == &last || (piece->nodes && std::is_same_v<T, Complex>)) bank_sums(band);
      }
    });
    // A segment is too short for parallel_for to report.
    if (part.monitor && ++segments % kSegmentsPerReport == 0) part.monitor(0);
  }

  for (int64_t k = 0; k < size + scores.sets; ++k) {
    double* out = k < size ? forms + k * labels.count : products + (k - size) * labels.count;
    for (int64_t b = 0; b < labels.count; ++b) out[b] = total_of(b / kLanes, k)[b % kLanes].value();
  }
}

// Of the nodes so far: their mass, and its sum with one term.
template <class T>
struct LeftSum {
  double mass;
  T sum;
};

template <class T>
void sums_from_left_as(const Context& context, const double* gaps, const double* masses, int64_t nodes,
                       const std::vector<Exponential>& terms, bool from_origin, double* sums) {
  constexpr int64_t kBetweenReports = 1 << 16;
  std::vector<LeftSum<T>> lefts(terms.size());
  std::fill_n(sums, nodes, 0.0);
  for (int64_t begin = 1; begin < nodes; begin += kBetweenReports) {
    for (size_t t = 0; t < terms.size(); ++t) {
      const T rate = narrowed<T>(terms[t].rate), weight = narrowed<T>(terms[t].weight);
      auto [mass, sum] = lefts[t];
      for (int64_t i = begin; i < std::min(nodes, begin + kBetweenReports); ++i) {
        const Fall<T> over(rate, gaps[i - 1]);
        mass += masses[i - 1];
        const T added = from_origin ? over.drop * -mass : (1.0 - over.lost) * masses[i - 1];
        sum += added - times(over.lost, sum);
        sums[i] += std::real(times(weight, sum));
      }
      lefts[t] = {mass, sum};
    }
    if (context.monitor) context.monitor(0);
  }
}

bool all_real(const std::vector<Exponential>& terms) {
  return std::all_of(terms.begin(), terms.end(), is_real);
}

}  // namespace

void sweep(const Context& context, const SortedColumn& column, const SweepNodes& nodes,
           const std::vector<Exponential>& terms, const NodeScores& scores, const SortedLabels& labels,
           double* forms, double* products) {
  const auto run = all_real(terms) ? sweep_as<double, RealStep> : sweep_as<Complex, ComplexStep>;
  run(context, column, nodes, terms, scores, labels, forms, products);
}

void sums_from_left(const Context& context, const double* gaps, const double* masses, int64_t nodes,
                    const std::vector<Exponential>& terms, bool from_origin, double* sums) {
  const auto run = all_real(terms) ? sums_from_left_as<double> : sums_from_left_as<Complex>;
  run(context, gaps, masses, nodes, terms, from_origin, sums);
}

}  // namespace flashmmd::cpu
