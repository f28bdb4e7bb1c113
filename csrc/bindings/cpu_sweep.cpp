// The sweep engine, and the distances of one sorted column.
#include <pybind11/complex.h>

#include "bindings/runner.hpp"
#include "cpu/marked_sums.hpp"
#include "cpu/routines.hpp"
#include "cpu/row_marks.hpp"
#include "cpu/sorted_pairs.hpp"
#include "cpu/sweep.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cpu;

constexpr size_t kMostTerms = 1024;

// (rate, weight)
using ExponentialTuples = std::vector<std::pair<Complex, Complex>>;

std::vector<Exponential> to_exponentials(const ExponentialTuples& tuples) {
  require(!tuples.empty() && tuples.size() <= kMostTerms, "term count out of range");
  std::vector<Exponential> terms;
  for (const auto& [rate, weight] : tuples) {
    require(std::isfinite(rate.real()) && std::isfinite(rate.imag()) && (rate.real() > 0 || rate == 0.0),
            "a term must decay");
    terms.push_back({rate, weight});
  }
  return terms;
}

template <class T>
bool rises(const Array<T>& array) {
  const T* end = array.data() + array.size();
  return array.ndim() == 1 && std::adjacent_find(array.data(), end, [](T a, T b) { return !(a < b); }) == end;
}

SortedColumn to_column(const Array<double>& values, const Array<int64_t>& starts) {
  require(values.size() > 0 && rises(values), "the values must be distinct and ascending");
  require(starts.size() == values.size() + 1 && rises(starts) && starts.data()[0] == 0 &&
              starts.data()[values.size()] <= kMostRows,
          "the starts do not match the values");
  return {values.size(), values.data(), starts.data()};
}

Array<uint64_t> sorted_marks(const Runner& runner, const Array<uint64_t>& words,
                             const Array<int64_t>& order) {
  const int64_t rows = order.size();
  require(order.ndim() == 1 && rows > 0 && all_below(order, rows), "the order names rows that do not exist");
  const LabelsView labels = labels_of(words, rows);
  Array<uint64_t> marks({ceil_div(labels.count, kWalkLabellings), rows});
  uint64_t* out = marks.mutable_data();
  without_gil([&] { marks_in_order(runner.context, labels, order.data(), rows, out); });
  return marks;
}

Array<double> summed(const Runner& runner, const Array<double>& scores, const Array<uint64_t>& words) {
  require(scores.ndim() == 2 && scores.size() > 0, "expected a score for each set and row");
  const int64_t sets = scores.shape(0), rows = scores.shape(1);
  const LabelsView labels = labels_of(words, rows);
  Array<double> sums({sets, labels.count});
  double* out = sums.mutable_data();
  without_gil([&] { marked_sums(runner.context, scores.data(), sets, rows, labels, out); });
  return sums;
}

// The gaps between the nodes, and their masses.
py::tuple nodes_of(const Runner&, const Array<double>& values, const Array<int64_t>& starts,
                   double panel_width) {
  const SortedColumn column = to_column(values, starts);
  const SweepNodes nodes = without_gil([&] { return SweepNodes(column, panel_width); });
  Array<double> masses(nodes.size());
  double* out = masses.mutable_data();
  without_gil([&] { node_masses(column, nodes, out); });
  return py::make_tuple(Array<double>(nodes.size() - 1, nodes.gaps.data() + 1), masses);
}

py::tuple swept(const Runner& runner, const Array<double>& values, const Array<int64_t>& starts,
                double panel_width, const ExponentialTuples& tuples, const Array<double>& scores,
                const Array<uint64_t>& marks, const Array<int64_t>& marked) {
  const SortedColumn column = to_column(values, starts);
  const auto terms = to_exponentials(tuples);
  const int64_t rows = column.starts[column.size], count = marked.size();
  require(count > 0 && all_below(marked, rows + 1) &&
              shape_of(marks) == Shape{ceil_div(count, kWalkLabellings), rows},
          "the marks do not match the rows");
  const SweepNodes nodes = without_gil([&] { return SweepNodes(column, panel_width); });
  require(scores.ndim() == 2 && scores.shape(1) == nodes.size(), "the scores do not match the nodes");
  const NodeScores node_scores{scores.shape(0), scores.data()};
  const SortedLabels labels{count, marks.data(), marked.data()};
  Array<double> forms({int64_t(terms.size()), count}), products({node_scores.sets, count});
  double *form_data = forms.mutable_data(), *product_data = products.mutable_data();
  without_gil(
      [&] { sweep(runner.context, column, nodes, terms, node_scores, labels, form_data, product_data); });
  return py::make_tuple(forms, products);
}

Array<double> left_sums(const Runner& runner, const Array<double>& gaps, const Array<double>& masses,
                        const ExponentialTuples& tuples, bool from_origin) {
  const int64_t nodes = masses.size();
  require(gaps.ndim() == 1 && masses.ndim() == 1 && gaps.size() + 1 == nodes,
          "the gaps do not match the masses");
  const auto terms = to_exponentials(tuples);
  Array<double> sums(nodes);
  double* out = sums.mutable_data();
  without_gil(
      [&] { sums_from_left(runner.context, gaps.data(), masses.data(), nodes, terms, from_origin, out); });
  return sums;
}

void require_column(const Array<double>& values) {
  require(values.ndim() == 1 && values.size() <= kMostRows, "expected one column");
}

int64_t count_within(const Runner&, const Array<double>& values, double distance) {
  require_column(values);
  return without_gil([&] { return pairs_within(values.data(), values.size(), distance); });
}

Array<double> list_between(const Runner&, const Array<double>& values, double low, double high,
                           int64_t stride, int64_t most) {
  require_column(values);
  require(stride > 0 && stride <= kMostRows * kMostRows && most >= 0, "stride or count out of range");
  const auto found =
      without_gil([&] { return distances_between(values.data(), values.size(), low, high, stride, most); });
  return Array<double>(int64_t(found.size()), found.data());
}

}  // namespace

void bind_sweep(RunnerClass& runner) {
  runner.def("marks_in_order", sorted_marks)
      .def("marked_sums", summed)
      .def("sweep_nodes", nodes_of)
      .def("sweep", swept)
      .def("sums_from_left", left_sums)
      .def("pairs_within", count_within)
      .def("distances_between", list_between);
}

}  // namespace flashmmd::bindings
