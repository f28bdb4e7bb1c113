// The gram and count engines.
#include <cstring>
#include <map>
#include <set>

#include "bindings/runner.hpp"
#include "cpu/binned_kernels.hpp"
#include "cpu/count.hpp"
#include "cpu/gram.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cpu;

constexpr int64_t kMostLabellings = 1 << 20;  // in one count

// A divide other than 0 keeps only the pairs i < divide <= j.
PairRange across(int64_t divide, int64_t rows) {
  require(divide >= 0 && divide < rows && divide % kStripColumns == 0, "the divide is out of range");
  return divide ? PairRange{divide, divide} : PairRange::all(rows);
}

py::tuple gram_over(const Runner& runner, const py::array& panels, int64_t rows, const KernelTuples& tuples,
                    const Array<uint64_t>& words, const PairRange& range) {
  const PointsView points = points_of(panels, rows);
  const LabelsView labels = labels_of(words, rows);
  const auto kernels = to_bank(tuples);
  return collect_sums(int64_t(kernels.size()), labels.count, [&](const PairSums& out) {
    gram_sums(runner.context, points, kernels, labels, range, out);
  });
}

py::tuple gram(const Runner& runner, const py::array& panels, int64_t rows, const KernelTuples& tuples,
               const Array<uint64_t>& words, int64_t divide) {
  return gram_over(runner, panels, rows, tuples, words, across(divide, rows));
}

py::tuple gram_of_leading(const Runner& runner, const py::array& panels, int64_t rows,
                          const KernelTuples& tuples, const Array<uint64_t>& words, int64_t leading_rows) {
  require(leading_rows > 0 && leading_rows <= rows, "the leading rows are out of range");
  return gram_over(runner, panels, rows, tuples, words, {leading_rows, 0});
}

py::tuple gram_of_matrix(const Runner& runner, const py::array& values, const Array<int64_t>& index,
                         const Array<uint64_t>& words, int64_t divide) {
  require(values.ndim() == 2 && values.shape(0) == values.shape(1), "the matrix must be square");
  require(all_below(index, values.shape(0)), "an index lies outside the matrix");
  const MatrixView matrix{static_cast<const char*>(values.data()),
                          is_float32(values.dtype()),
                          values.strides(0),
                          values.strides(1),
                          index.data(),
                          index.size()};
  const LabelsView labels = labels_of(words, matrix.rows);
  const PairRange range = across(divide, matrix.rows);
  return collect_sums(1, labels.count,
                      [&](const PairSums& out) { gram_sums(runner.context, matrix, labels, range, out); });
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
                                  const NearTuple& near, bool may_merge) {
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
  require(labels.count <= kMostLabellings, "too many labellings for one pass");
  return without_gil([&] {
    return std::make_unique<PairCounts>(runner.context, points, binnings, labels, count_both ? 2 : 1,
                                        to_near_pairs(near), may_merge);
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

// As [tally][bin][line][position], which `weigh_lines` reads.
template <class Count>
py::array lines_as(const PairCounts& counts, Measure distance) {
  const int64_t bins = counts.bins(distance), lines = ceil_div(counts.labellings(), kLineBits);
  Array<Count> all(Shape{counts.tallies(), bins, lines, kLineBits});
  Count* out = all.mutable_data();
  without_gil([&] {
    alignas(kLineBytes) uint64_t line[kLineBits];
    for (int64_t i = 0; i < counts.tallies() * bins * lines; ++i) {
      counts.read_line(distance, Tally(i / lines / bins), int(i / lines % bins), i % lines, line);
      std::copy_n(line, kLineBits, out + i * kLineBits);
    }
  });
  return all;
}

// In 32 bits where the caller knows that they suffice.
py::array lines_of(const PairCounts& counts, int distance, bool is_narrow) {
  return (is_narrow ? lines_as<uint32_t> : lines_as<uint64_t>)(counts, to_measure(distance));
}

Array<double> weigh_lines(const Runner& runner, const Array<uint64_t>& lines, int64_t labellings,
                          const Array<double>& table) {
  require(lines.ndim() == 3 && labellings > 0 && labellings <= kMostLabellings &&
              lines.shape(1) == ceil_div(labellings, kLineBits) && lines.shape(2) == kLineBits,
          "the counts do not match the labellings");
  const int64_t bins = lines.shape(0), per_bin = lines.shape(1);
  require(table.ndim() == 2 && table.shape(1) == bins && bins <= UINT16_MAX,
          "the table does not match the bins");
  const int64_t kernels = table.shape(0);
  Array<double> sums({kernels, labellings});
  double* out = sums.mutable_data();
  const auto read = [&](int bin, int64_t line, uint64_t* counts) {
    std::copy_n(lines.data() + (bin * per_bin + line) * kLineBits, kLineBits, counts);
  };
  without_gil([&] { weigh_counts(runner.context, read, int(bins), labellings, table.data(), kernels, out); });
  return sums;
}

py::tuple histogram(const PairCounts& counts, int distance) {
  const SlotHistogram& slots = counts.histogram(to_measure(distance));
  const auto size = py::ssize_t(slots.pairs.size());
  return py::make_tuple(Array<uint64_t>(size, slots.pairs.data()),
                        Array<uint64_t>(size, slots.low_bits.data()));
}

std::set<std::string> shortcuts(const PairCounts& counts) {
  std::set<std::string> taken;
  if (counts.shortcuts().merged_rows) taken.insert("merged_rows");
  if (counts.shortcuts().packed_rows) taken.insert("packed_rows");
  if (counts.shortcuts().degrees) taken.insert("degrees");
  return taken;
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

Array<uint16_t> slots_of(const SlotMap& map, const Array<double>& distances) {
  Array<uint16_t> slots(shape_of(distances));
  std::transform(distances.data(), distances.data() + distances.size(), slots.mutable_data(),
                 [&](double distance) { return uint16_t(map.slot(key_bits(distance, map.factor))); });
  return slots;
}

Array<uint32_t> first_keys_of(const SlotMap& map, const Array<int64_t>& slots) {
  Array<uint32_t> keys(shape_of(slots));
  std::transform(slots.data(), slots.data() + slots.size(), keys.mutable_data(),
                 [&](int64_t slot) { return map.first_key(uint32_t(slot)); });
  return keys;
}

// `slots` has rows for the pairs, the mean distance and, optionally, the lowest and highest.
py::tuple binned(const Runner& runner, const KernelTuples& tuples, const Array<double>& slots,
                 const Array<int64_t>& bin_of_slot, int64_t bins, const Array<uint16_t>& cells,
                 const Array<double>& cell_distances) {
  const int64_t size = bin_of_slot.size();
  require(
      slots.ndim() == 2 && (slots.shape(0) == 2 || slots.shape(0) == 4) && slots.shape(1) == size && size > 0,
      "slots do not match their bins");
  require(bins <= UINT16_MAX && all_below(bin_of_slot, bins), "a bin is out of range");
  require(cells.ndim() == 2 && cells.size() > 0 && all_below(cells, cell_distances.size()),
          "a cell is out of range");
  const auto row = [&](int r) { return r < slots.shape(0) ? slots.data(r) : nullptr; };
  const OccupiedSlots occupied{size, row(0), row(1), row(2), row(3), bin_of_slot.data()};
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
      .def(py::pickle(
          [](const SlotMap& map) { return std::tuple(map.factor, map.low, map.high - 1); },
          [](const std::tuple<double, uint32_t, uint32_t>& state) { return std::apply(to_slot_map, state); }))
      .def_readonly("factor", &SlotMap::factor)
      .def_property_readonly("fine_keys",
                             [](const SlotMap& map) { return py::make_tuple(map.low, map.high - 1); })
      .def_property_readonly("size", &SlotMap::size)
      .def("slots", slots_of)
      .def("first_keys", first_keys_of);

  py::class_<PairCounts>(module, "PairCounts")
      .def_property_readonly("shortcuts", shortcuts)
      .def("histogram", histogram)
      .def("weigh", weigh)
      .def("lines", lines_of);

  runner.def("bin_kernels", binned)
      .def("gram", gram, py::arg(), py::arg(), py::arg(), py::arg(), py::arg("divide") = 0)
      .def("gram_of_matrix", gram_of_matrix, py::arg(), py::arg(), py::arg(), py::arg("divide") = 0)
      .def("gram_of_leading", gram_of_leading)
      .def("weigh_lines", weigh_lines)
      .def("count", count, py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(),
           py::arg("may_merge") = true);
}

}  // namespace flashmmd::bindings
