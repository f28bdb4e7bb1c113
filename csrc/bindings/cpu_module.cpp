// flashmmd._cpu. Python callers see its signatures in _cpu.pyi.
#include <algorithm>
#include <cstring>
#include <map>

#include "bindings/arrays.hpp"
#include "cpu/binned_kernels.hpp"
#include "cpu/cdf_gaps.hpp"
#include "cpu/count.hpp"
#include "cpu/cross_measures.hpp"
#include "cpu/gram.hpp"
#include "cpu/isa.hpp"
#include "cpu/kernel_sums.hpp"
#include "cpu/labellings.hpp"
#include "cpu/score_sums.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cpu;

constexpr int kMostThreads = 4096;

// Owns what a Context refers to.
struct Runner {
  Runner(const std::string& isa, int threads, py::object report_)
      : report(std::move(report_)), context{routines_for(isa), threads, to_monitor(report)} {
    require(threads >= 1 && threads <= kMostThreads, "thread count out of range");
  }
  py::object report;
  Context context;
};

PointsView points_of(const py::array& panels, int64_t rows) {
  require(panels.flags() & py::array::c_style, "points must be contiguous");
  return to_points(panels.data(), shape_of(panels), panels.dtype(), rows);
}

void require_same_kind(const PointsView& a, const PointsView& b) {
  require(a.dims == b.dims && a.is_float32 == b.is_float32, "the two sets of points differ in kind");
}

LabelsView labels_of(const Array<uint64_t>& words, int64_t rows) {
  return to_labels(words.data(), shape_of(words), rows);
}

// Runs draw(words) without the GIL, then puts the observed labelling in its place.
template <class Draw>
Array<uint64_t> draw_labels(const RandomLabels& request, int64_t rows, Draw draw) {
  const int64_t per_labelling = ceil_div(rows, kWordRows), count = request.range.count;
  Array<uint64_t> words({per_labelling, count});
  uint64_t* out = words.mutable_data();
  without_gil([&] { draw(out); });
  for (int64_t w = 0; request.range.first == 0 && w < per_labelling; ++w)
    out[w * count] = request.observed[w];
  return words;
}

Array<uint64_t> random_labels(const Runner& runner, uint64_t key, int64_t first, int64_t count, int64_t rows,
                              const Array<uint64_t>& observed, const std::optional<Array<uint32_t>>& seats) {
  const RandomLabels request = to_random_labels(key, first, count, rows, observed, seats);
  return draw_labels(request, rows, [&](uint64_t* out) {
    request.seats ? draw_pair_swaps(runner.context, request.range, rows, request.seats, out)
                  : draw_permutations(runner.context, request.range, rows, request.marked, out);
  });
}

Array<uint64_t> stratified_labels(const Runner& runner, uint64_t key, int64_t first, int64_t count,
                                  const Array<uint32_t>& unit_of_row, const Array<int64_t>& starts,
                                  const Array<int64_t>& marked_units, const Array<uint64_t>& observed) {
  const Strata strata{unit_of_row.size(), marked_units.size(), unit_of_row.data(), starts.data(),
                      marked_units.data()};
  const RandomLabels request = to_random_labels(key, first, count, strata.rows, observed, std::nullopt);
  require(starts.size() == strata.size + 1 && strata.starts[0] == 0 && all_below(starts, strata.rows + 1) &&
              all_below(unit_of_row, strata.starts[strata.size]),
          "the strata do not match the units");
  for (int64_t s = 0; s < strata.size; ++s) {
    require(strata.marked_units[s] >= 0 && strata.marked_units[s] <= strata.starts[s + 1] - strata.starts[s],
            "more units are marked than exist");
  }
  return draw_labels(request, strata.rows,
                     [&](uint64_t* out) { draw_stratified(runner.context, request.range, strata, out); });
}

Array<double> evaluate(const Runner& runner, const KernelTuples& tuples, const Array<double>& measures) {
  const auto kernels = to_kernels(tuples);
  const int64_t count = measures.size();
  Array<double> values({int64_t(kernels.size()), count});
  for (size_t k = 0; k < kernels.size(); ++k) {
    runner.context.routines.evaluate(kernels[k], measures.data(), count, values.mutable_data() + k * count);
  }
  return values;
}

Array<double> cross(const Runner& runner, const py::array& a_panels, int64_t a_rows,
                    const py::array& b_panels, int64_t b_rows, int measure) {
  const PointsView a = points_of(a_panels, a_rows), b = points_of(b_panels, b_rows);
  require_same_kind(a, b);
  Array<double> values({a_rows, b_rows});
  double* out = values.mutable_data();
  without_gil([&] { cross_measures(runner.context, a, b, to_measure(measure), out); });
  return values;
}

py::tuple row_sums(const Runner& runner, const py::array& a_panels, int64_t a_rows, const py::array& b_panels,
                   int64_t b_rows, const KernelTuples& tuples, const Array<double>& weights,
                   bool leave_out_own, bool with_squares) {
  const PointsView a = points_of(a_panels, a_rows), b = points_of(b_panels, b_rows);
  require_same_kind(a, b);
  require(weights.ndim() == 2 && weights.shape(1) == b_rows, "the weights do not match the rows");
  const auto kernels = to_bank(tuples);
  const RowWeights row_weights{weights.data(), weights.shape(0), leave_out_own};
  const Shape shape{int64_t(kernels.size()), row_weights.sets, a_rows};
  Array<double> sums(shape), squares(with_squares ? shape : Shape{0});
  double *sum_data = sums.mutable_data(), *square_data = with_squares ? squares.mutable_data() : nullptr;
  without_gil([&] { kernel_sums(runner.context, a, b, kernels, row_weights, sum_data, square_data); });
  return py::make_tuple(sums, squares);
}

Array<double> scored_sums(const Runner& runner, const Array<uint8_t>& cells, const Array<double>& scores,
                          const Array<uint64_t>& words) {
  require(cells.ndim() == 2 && scores.ndim() == 3 && cells.shape(0) == scores.shape(0) && cells.size() > 0 &&
              scores.size() > 0 && scores.shape(2) <= 256 && all_below(cells, scores.shape(2)),
          "the cells do not match the scores");
  const ScoredCells scored{cells.shape(0),  cells.shape(1), scores.shape(2),
                           scores.shape(1), cells.data(),   scores.data()};
  const LabelsView labels = labels_of(words, scored.rows);
  require(labels.count > 0 && labels.count <= 1 << 20, "labellings out of range");
  Array<double> sums({scored.variables, scored.scores, labels.count});
  double* out = sums.mutable_data();
  without_gil([&] { score_sums(runner.context, scored, labels, out); });
  return sums;
}

Array<double> gap_norms(const Runner& runner, const Array<int64_t>& order, const Array<double>& weights,
                        int norm, const Array<uint64_t>& words, int64_t marked) {
  require(order.ndim() == 2 && order.size() > 0 && shape_of(order) == shape_of(weights) &&
              all_below(order, order.shape(1)),
          "the order does not match the weights");
  require(norm >= 0 && norm <= int(GapNorm::squares), "unknown norm");
  const SortedVariables sorted{order.shape(0), order.shape(1), order.data(), weights.data()};
  const LabelsView labels = labels_of(words, sorted.rows);
  require(labels.count > 0 && marked >= 0 && marked <= sorted.rows, "labellings out of range");
  Array<double> norms({sorted.variables, labels.count});
  double* out = norms.mutable_data();
  without_gil([&] { cdf_gaps(runner.context, sorted, GapNorm(norm), labels, marked, out); });
  return norms;
}

py::tuple gram(const Runner& runner, const py::array& panels, int64_t rows, const KernelTuples& tuples,
               const Array<uint64_t>& words) {
  const PointsView points = points_of(panels, rows);
  const LabelsView labels = labels_of(words, rows);
  const auto kernels = to_bank(tuples);
  return collect_sums(int64_t(kernels.size()), labels.count,
                      [&](const PairSums& out) { gram_sums(runner.context, points, kernels, labels, out); });
}

py::tuple gram_of_matrix(const Runner& runner, const py::array& values, const Array<int64_t>& index,
                         const Array<uint64_t>& words) {
  require(values.ndim() == 2 && values.shape(0) == values.shape(1), "the matrix must be square");
  require(all_below(index, values.shape(0)), "an index lies outside the matrix");
  const MatrixView matrix{static_cast<const char*>(values.data()),
                          is_float32(values.dtype()),
                          values.strides(0),
                          values.strides(1),
                          index.data(),
                          index.size()};
  const LabelsView labels = labels_of(words, matrix.rows);
  return collect_sums(1, labels.count,
                      [&](const PairSums& out) { gram_sums(runner.context, matrix, labels, out); });
}

using BinningTuples = std::map<int, std::tuple<SlotMap, std::vector<uint32_t>>>;

std::unique_ptr<PairCounts> count(const Runner& runner, const py::array& panels, int64_t rows,
                                  const BinningTuples& tuples, const Array<uint64_t>& words,
                                  bool count_both) {
  require(!tuples.empty(), "no distances");
  Binnings binnings;
  for (const auto& [distance, tuple] : tuples) {
    const auto& [slots, first_slots] = tuple;
    require(!first_slots.empty() && first_slots.size() <= slots.size() && first_slots.front() == 0 &&
                first_slots.back() < slots.size() && std::is_sorted(first_slots.begin(), first_slots.end()),
            "bins must ascend from slot 0");
    binnings[int(to_distance(distance))] = Binning{slots, first_slots};
  }
  const PointsView points = points_of(panels, rows);
  const LabelsView labels = labels_of(words, rows);
  require(labels.count <= 1 << 20, "too many labellings for one pass");
  return without_gil([&] {
    return std::make_unique<PairCounts>(runner.context, points, binnings, labels, count_both ? 2 : 1);
  });
}

Array<double> weigh(const PairCounts& counts, const Runner& runner, int distance, bool both,
                    const Array<double>& table) {
  const Measure measure = to_measure(distance);
  require(table.ndim() == 2 && table.shape(1) == counts.bins(measure), "the table does not match the bins");
  require(!both || counts.tallies() == 2, "pairs with both rows marked were not counted");
  const int64_t kernels = table.shape(0);
  Array<double> sums({kernels, counts.labellings()});
  double* out = sums.mutable_data();
  without_gil([&] {
    counts.weigh(runner.context, measure, both ? Tally::both : Tally::split, table.data(), kernels, out);
  });
  return sums;
}

py::tuple histogram(const PairCounts& counts, int distance) {
  const SlotHistogram& slots = counts.histogram(to_measure(distance));
  const auto size = py::ssize_t(slots.pairs.size());
  return py::make_tuple(Array<uint64_t>(size, slots.pairs.data()),
                        Array<uint64_t>(size, slots.low_bits.data()));
}

uint32_t key_bits(double distance, double factor) {
  const double scaled = distance * factor;
  const auto key = float(scaled < kLargestKey ? scaled > 0 ? scaled : 0 : kLargestKey);
  uint32_t bits;
  std::memcpy(&bits, &key, sizeof(bits));
  return bits;
}

SlotMap cover(double factor, double first, double last) {
  return to_slot_map(factor, key_bits(first, factor), key_bits(last, factor));
}

// `slots` has rows for the pairs and for the mean, lowest and highest distance.
py::tuple binned(const Runner& runner, const KernelTuples& tuples, const Array<double>& slots,
                 const Array<int64_t>& bin_of_slot, int64_t bins, const Array<uint16_t>& cells,
                 const Array<double>& cell_distances) {
  const int64_t size = bin_of_slot.size();
  require(slots.ndim() == 2 && slots.shape(0) == 4 && slots.shape(1) == size && size > 0,
          "slots do not match their bins");
  require(all_below(bin_of_slot, bins), "a bin is out of range");
  require(cells.ndim() == 2 && cells.size() > 0 && all_below(cells, cell_distances.size()),
          "a cell is out of range");
  const OccupiedSlots occupied{size,          slots.data(0), slots.data(1),
                               slots.data(2), slots.data(3), bin_of_slot.data()};
  const PilotBlock pilot{cells.shape(0), cells.shape(1), cell_distances.size(), cells.data(),
                         cell_distances.data()};
  const auto kernels = to_kernels(tuples);
  Array<double> tables({int64_t(kernels.size()), bins}),
      sums({kernels.size(), sizeof(BinnedSums) / sizeof(double)});
  double* table_data = tables.mutable_data();
  auto* sum_data = reinterpret_cast<BinnedSums*>(sums.mutable_data());
  without_gil([&] { bin_kernels(runner.context, kernels, occupied, pilot, bins, table_data, sum_data); });
  return py::make_tuple(tables, sums);
}

}  // namespace

PYBIND11_MODULE(_cpu, module) {
  module.def("instruction_sets", instruction_sets);
  module.def("default_threads", default_threads);
  module.def("uses_openmp", uses_openmp);
  module.def("philox", [](std::array<uint32_t, 4> counter, uint64_t key) {
    const PhiloxWords words = philox({counter[0], counter[1], counter[2], counter[3]}, key);
    return py::make_tuple(words.a, words.b, words.c, words.d);
  });

  py::class_<SlotMap>(module, "SlotMap")
      .def(py::init(&cover))
      .def_readonly("factor", &SlotMap::factor)
      .def_property_readonly("fine_keys",
                             [](const SlotMap& map) { return py::make_tuple(map.low, map.high - 1); })
      .def_property_readonly("size", &SlotMap::size)
      .def("slots", py::vectorize([](SlotMap* map, double distance) {
             return uint16_t(map->slot(key_bits(distance, map->factor)));
           }))
      .def("first_keys",
           py::vectorize([](SlotMap* map, int64_t slot) { return map->first_key(uint32_t(slot)); }));

  py::class_<PairCounts>(module, "PairCounts").def("histogram", histogram).def("weigh", weigh);

  py::class_<Runner>(module, "Runner")
      .def(py::init<const std::string&, int, py::object>())
      .def("random_labels", random_labels)
      .def("stratified_labels", stratified_labels)
      .def("kernel_sums", row_sums)
      .def("score_sums", scored_sums)
      .def("cdf_gaps", gap_norms)
      .def("evaluate", evaluate)
      .def("cross_measures", cross)
      .def("bin_kernels", binned)
      .def("gram", gram)
      .def("gram_of_matrix", gram_of_matrix)
      .def("count", count);
}

}  // namespace flashmmd::bindings
