// The gram and count engines.
#include <cstring>
#include <map>

#include "bindings/runner.hpp"
#include "cpu/binned_kernels.hpp"
#include "cpu/count.hpp"
#include "cpu/gram.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cpu;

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

// (unit, nearest, farthest, leading_rows)
using NearTuple = std::optional<std::array<int64_t, 4>>;

std::optional<NearPairs> to_near_pairs(const NearTuple& tuple) {
  if (!tuple) return std::nullopt;
  const NearPairs near{(*tuple)[0], (*tuple)[1], (*tuple)[2], (*tuple)[3]};
  require(near.unit > 0 && near.unit <= kMostRows && near.nearest >= 0 && near.nearest <= near.farthest &&
              near.farthest <= kMostRows && near.leading_rows >= 0,
          "near pairs out of range");
  return near;
}

std::unique_ptr<PairCounts> count(const Runner& runner, const py::array& panels, int64_t rows,
                                  const BinningTuples& tuples, const Array<uint64_t>& words, bool count_both,
                                  const NearTuple& near) {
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
    return std::make_unique<PairCounts>(runner.context, points, binnings, labels, count_both ? 2 : 1,
                                        to_near_pairs(near));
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

void bind_engines(py::module_& module, RunnerClass& runner) {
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

  runner.def("bin_kernels", binned)
      .def("gram", gram)
      .def("gram_of_matrix", gram_of_matrix)
      .def("count", count);
}

}  // namespace flashmmd::bindings
