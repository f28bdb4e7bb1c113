// The table engine on a GPU.
#include <optional>

#include "bindings/gpu_runner.hpp"
#include "bindings/terms.hpp"
#include "cuda/table.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cuda;

// (panels, rows, weights)
using Side = std::tuple<DeviceArray, int64_t, std::optional<DeviceArray>>;

const double* weights_of(const GpuRunner& runner, const Side& side) {
  const auto& [panels, rows, weights] = side;
  if (!weights) return nullptr;
  require(weights->shape == Shape{rows} && weights->dtype.equal(real_type(false)),
          "the weights do not match the rows");
  return static_cast<const double*>(weights->data(runner));
}

std::vector<Rectangle> to_rectangles(const Array<int64_t>& corners, int64_t rows, int64_t columns) {
  require(corners.ndim() == 2 && corners.shape(1) == 4, "expected four numbers for each rectangle");
  std::vector<Rectangle> rectangles;
  for (const int64_t* at = corners.data(); at < corners.data() + corners.size(); at += 4) {
    require(0 <= at[0] && at[0] <= at[1] && at[1] <= rows && 0 <= at[2] && at[2] <= at[3] && at[3] <= columns,
            "a rectangle lies outside the pairs");
    rectangles.push_back({at[0], at[1], at[2], at[3]});
  }
  return rectangles;
}

py::tuple table(const GpuRunner& runner, const Side& down, const Side& across, const TermTuples& tuples,
                const Array<int64_t>& corners, const Array<int64_t>& cuts, int pairs,
                bool uses_tensor_cores) {
  const TermList terms = to_terms(tuples);
  const PointsView rows = points_of(runner, std::get<0>(down), std::get<1>(down));
  const PointsView columns = points_of(runner, std::get<0>(across), std::get<1>(across));
  require(rows.dims == columns.dims && rows.is_float32 == columns.is_float32,
          "the two sets of points differ in kind");
  require(pairs >= 0 && pairs <= int(Pairs::ascending), "unknown choice of pairs");
  require(cuts.size() != 1 && all_below(cuts, columns.rows + 1) &&
              std::is_sorted(cuts.data(), cuts.data() + cuts.size()),
          "the cuts do not match the columns");
  for (const Term& term : terms.terms()) {
    require(term.kind == TermKind::exact || term.kernel.measure != Measure::dot,
            "only exact terms read inner products");
    require(!uses_tensor_cores || (rows.is_float32 && term.kernel.measure != Measure::l1),
            "the tensor cores cannot serve these terms");
  }
  const TablePass pass{rows,
                       columns,
                       weights_of(runner, down),
                       weights_of(runner, across),
                       Pairs(pairs),
                       to_rectangles(corners, rows.rows, columns.rows),
                       {cuts.data(), cuts.data() + cuts.size()},
                       uses_tensor_cores};
  const DeviceArray sums(runner, {terms.outputs(), int64_t(pass.rectangles.size()), pass.segments()},
                         real_type(false));
  Array<double> totals(terms.features());
  double* total_data = totals.mutable_data();
  runner.run(
      [&] { sum_table(runner.session, pass, terms, static_cast<double*>(sums.data(runner)), total_data); });
  return py::make_tuple(sums, totals);
}

py::tuple permute(const GpuRunner& runner, const DeviceArray& tables, const DeviceArray& words) {
  require(
      tables.shape.size() == 3 && tables.shape[1] == tables.shape[2] && tables.dtype.equal(real_type(false)),
      "expected square float64 tables");
  const int64_t outputs = tables.shape[0], units = tables.shape[1];
  const LabelsView labels = labels_of(runner, words, units);
  Array<double> split({outputs, labels.count}), both({outputs, labels.count});
  double *split_data = split.mutable_data(), *both_data = both.mutable_data();
  runner.run([&] {
    permute_tables(runner.session, static_cast<const double*>(tables.data(runner)), outputs, units, labels,
                   split_data, both_data);
  });
  return py::make_tuple(split, both);
}

Array<int64_t> marked_rows(const GpuRunner& runner, const DeviceArray& words, int64_t rows, int64_t count) {
  const LabelsView labels = labels_of(runner, words, rows);
  require(count >= 0 && count <= rows, "more marks than rows");
  Array<int64_t> marked({labels.count, count});
  int64_t* out = marked.mutable_data();
  runner.run([&] { list_marked_rows(runner.session, labels, rows, count, out); });
  return marked;
}

}  // namespace

void bind_device_table(py::class_<GpuRunner>& runner) {
  runner.def("table", table).def("permute_tables", permute).def("marked_rows", marked_rows);
}

}  // namespace flashmmd::bindings
