// The table engine.
#include <cmath>
#include <numeric>
#include <optional>

#include "bindings/runner.hpp"
#include "bindings/terms.hpp"
#include "cpu/scattered_units.hpp"
#include "cpu/small_integers.hpp"
#include "cpu/table.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cpu;

Units to_units(const Array<int64_t>& starts, int64_t rows) {
  require(starts.size() > 1 && all_below(starts, rows + 1) &&
              std::is_sorted(starts.data(), starts.data() + starts.size()),
          "the units do not match the rows");
  return {starts.data(), starts.size() - 1};
}

// Runs work(points) without the GIL.
template <class Work>
void with_packed(const Runner& runner, const PointsView& points, const TermList& terms, Work work) {
  without_gil([&] {
    Buffer<int16_t> storage;
    work(terms.terms()[0].kernel.measure == Measure::dot
             ? CountedPoints{points, 0}
             : pack_small_integers(part_of(runner.context, 0, 0), points, storage));
  });
}

py::tuple table(const Runner& runner, const py::array& panels, int64_t rows, const TermTuples& tuples,
                const Array<int64_t>& starts, int64_t first, int64_t stop, int64_t first_column,
                const std::optional<Array<double>>& weights) {
  const TermList terms = to_terms(tuples);
  const PointsView points = points_of(panels, rows);
  const Units units = to_units(starts, rows);
  require(first >= 0 && first < stop && stop <= units.count && first_column >= 0,
          "the range lies outside the table");
  const double* weight_data = weights ? weights->data() : nullptr;
  const auto fits_float32 = [](double weight) { return std::fabs(weight) < 1e38; };
  require(!weights || (shape_of(*weights) == Shape{rows} &&
                       std::all_of(weight_data, weight_data + rows, fits_float32)),
          "each row needs one finite weight");
  Array<double> sums({terms.outputs(), stop - first, units.count}), totals({stop - first, terms.features()});
  double *sum_data = sums.mutable_data(), *total_data = totals.mutable_data();
  with_packed(runner, points, terms, [&](const CountedPoints& packed) {
    unit_table(runner.context, packed, units, terms, {first, stop, first_column}, sum_data, total_data,
               weight_data);
  });
  return py::make_tuple(sums, totals);
}

py::tuple by_row(const Runner& runner, const py::array& panels, int64_t rows, const TermTuples& tuples,
                 const Array<int64_t>& starts, int64_t first, int64_t stop) {
  const TermList terms = to_terms(tuples);
  const PointsView points = points_of(panels, rows);
  const Units units = to_units(starts, rows);
  require(first >= 0 && first % kPanelRows == 0 && first < stop && stop <= rows, "the rows are out of range");
  Array<double> sums({terms.outputs(), units.count, stop - first}),
      totals({ceil_div(stop - first, kColumnsPerTotal), terms.features()});
  double *sum_data = sums.mutable_data(), *total_data = totals.mutable_data();
  with_packed(runner, points, terms, [&](const CountedPoints& packed) {
    sums_by_row(runner.context, packed, units, terms, first, stop, sum_data, total_data);
  });
  return py::make_tuple(sums, totals);
}

py::tuple of_marked(const Runner& runner, const py::array& panels, int64_t rows, const TermTuples& tuples,
                    const Array<double>& scores, const Array<uint64_t>& words) {
  const TermList terms = to_terms(tuples);
  const PointsView points = points_of(panels, rows);
  const LabelsView labels = labels_of(words, rows);
  require(shape_of(scores) == Shape{terms.outputs(), rows}, "the scores do not match the outputs and rows");
  Array<double> within({terms.outputs(), labels.count}), scored({terms.outputs(), labels.count});
  double *within_data = within.mutable_data(), *scored_data = scored.mutable_data();
  with_packed(runner, points, terms, [&](const CountedPoints& packed) {
    sums_of_marked(runner.context, packed, terms, scores.data(), labels, within_data, scored_data);
  });
  return py::make_tuple(within, scored);
}

ScatteredUnits to_scattered(const Array<uint16_t>& unit_of_row, int64_t units, int64_t rows) {
  require(unit_of_row.size() == rows && units <= 1 << 12 && all_below(unit_of_row, units),
          "the units do not match the rows");
  return {unit_of_row.data(), units};
}

Array<float> within_blocks(const Runner& runner, const py::array& panels, int64_t rows, int64_t block_rows,
                           const Array<uint16_t>& unit_of_row, int64_t unit_count, int distance,
                           const SlotMap& slots, const Array<uint16_t>& bin_of_slot,
                           const Array<float>& values) {
  const PointsView points = points_of(panels, rows);
  const ScatteredUnits units = to_scattered(unit_of_row, unit_count, rows);
  require(block_rows > 0 && block_rows <= kMostRows, "the blocks are out of range");
  require(values.ndim() == 2 && values.size() > 0 && values.shape(1) % kPanelRows == 0 &&
              bin_of_slot.size() == slots.size() && all_below(bin_of_slot, values.shape(0)),
          "the values do not match the bins");
  const BinValues kernels{to_distance(distance), slots,           bin_of_slot.data(),
                          values.data(),         values.shape(0), values.shape(1)};
  Array<float> sums({units.count, units.count, kernels.width});
  float* out = sums.mutable_data();
  without_gil([&] { near_table(runner.context, points, block_rows, units, kernels, out); });
  return sums;
}

Array<double> cells_by_unit(const Runner& runner, const Array<uint8_t>& cells, int64_t cell_count,
                            const Array<uint16_t>& unit_of_row, int64_t unit_count) {
  require(cells.ndim() == 2 && cells.size() > 0 && cell_count <= 256 &&
              std::accumulate(cells.data(), cells.data() + cells.size(), uint8_t(0),
                              [](uint8_t a, uint8_t b) { return larger(a, b); }) < cell_count,
          "a cell is out of range");
  const ScatteredUnits units = to_scattered(unit_of_row, unit_count, cells.shape(1));
  Array<double> counts({int64_t(cells.shape(0)), cell_count, units.count});
  double* out = counts.mutable_data();
  without_gil([&] {
    count_cells(runner.context, cells.data(), cells.shape(0), cells.shape(1), cell_count, units, out);
  });
  return counts;
}

Array<int64_t> codes_by_unit(const Runner& runner, const Array<uint16_t>& codes,
                             const Array<uint16_t>& unit_of_row, int64_t unit_count) {
  require(codes.ndim() == 3 && codes.shape(2) == kBlockFeatures && unit_of_row.size() > 0 &&
              unit_of_row.size() <= codes.shape(1),
          "the codes do not match the rows");
  const ScatteredUnits units = to_scattered(unit_of_row, unit_count, unit_of_row.size());
  Array<int64_t> totals(Shape{codes.shape(0), units.count, kBlockFeatures});
  int64_t* out = totals.mutable_data();
  std::fill_n(out, totals.size(), 0);
  without_gil([&] {
    add_unit_codes(runner.context, codes.data(), codes.shape(0), codes.shape(1), unit_of_row.size(), units,
                   out);
  });
  return totals;
}

}  // namespace

void bind_table(RunnerClass& runner) {
  runner
      .def("unit_table", table, py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(),
           py::arg("weights") = py::none())
      .def("sums_by_row", by_row)
      .def("sums_of_marked", of_marked)
      .def("near_table", within_blocks)
      .def("count_cells", cells_by_unit)
      .def("unit_codes", codes_by_unit);
}

}  // namespace flashmmd::bindings
