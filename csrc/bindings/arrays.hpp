// Checked conversions between Python objects and the core's views.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "core/kernels.hpp"
#include "core/labels.hpp"
#include "core/monitor.hpp"
#include "core/pair_sums.hpp"
#include "core/points.hpp"
#include "core/slots.hpp"

namespace flashmmd::bindings {

namespace py = pybind11;

// Contiguous and aligned. An argument that is not gets copied.
constexpr int kPlainLayout = py::array::c_style | py::detail::npy_api::NPY_ARRAY_ALIGNED_;

template <class T>
using Array = py::array_t<T, kPlainLayout>;

inline bool is_plain(const py::array& array) { return (array.flags() & kPlainLayout) == kPlainLayout; }

constexpr int64_t kMostRows = INT32_MAX;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class T>
bool all_below(const Array<T>& indices, int64_t limit) {
  return std::all_of(indices.data(), indices.data() + indices.size(),
                     [&](int64_t i) { return i >= 0 && i < limit; });
}

inline Measure to_measure(int measure) {
  require(measure >= 0 && measure <= int(Measure::dot), "unknown measure");
  return Measure(measure);
}

inline Measure to_distance(int measure) {
  require(to_measure(measure) != Measure::dot, "expected a distance");
  return Measure(measure);
}

// (formula, measure, scale, shape, offset)
using KernelTuples = std::vector<std::tuple<int, int, double, double, double>>;

inline std::vector<KernelSpec> to_kernels(const KernelTuples& tuples) {
  std::vector<KernelSpec> kernels;
  for (const auto& [formula, measure, scale, shape, offset] : tuples) {
    require(formula >= 0 && formula <= int(Formula::polynomial), "unknown formula");
    require(Formula(formula) == Formula::rational_quadratic || (shape >= 0 && shape <= 100),
            "shape out of range");
    kernels.push_back({Formula(formula), to_measure(measure), scale, shape, offset});
  }
  return kernels;
}

// Kernels for one pass over the pairs.
inline std::vector<KernelSpec> to_bank(const KernelTuples& tuples) {
  const auto kernels = to_kernels(tuples);
  require(!kernels.empty(), "no kernels");
  for (const auto& kernel : kernels) {
    require(kernel.measure == kernels[0].measure, "each measure needs its own pass");
  }
  return kernels;
}

using Shape = std::vector<int64_t>;

inline Shape shape_of(const py::array& array) { return {array.shape(), array.shape() + array.ndim()}; }

inline bool is_float32(const py::dtype& dtype) {
  if (dtype.equal(py::dtype::of<float>())) return true;
  require(dtype.equal(py::dtype::of<double>()), "expected float32 or float64");
  return false;
}

inline PointsView to_points(const void* panels, const Shape& shape, const py::dtype& dtype, int64_t rows) {
  require(shape.size() == 3 && shape[1] > 0 && shape[2] == kPanelRows, "points must be in panels of 16 rows");
  require(rows > 0 && rows <= kMostRows && ceil_div(rows, kPanelRows) == shape[0],
          "the row count does not match the panels");
  return {panels, is_float32(dtype), rows, shape[1]};
}

inline LabelsView to_labels(const uint64_t* words, const Shape& shape, int64_t rows) {
  require(shape.size() == 2 && shape[0] == ceil_div(rows, kWordRows), "labels do not match the rows");
  return {words, shape[1]};
}

// Labelling 0 is the observed one. The others permute it or, with seats, swap within pairs.
struct RandomLabels {
  LabellingRange range;
  const uint64_t* observed;
  int64_t marked;
  const uint32_t* seats;
};

inline RandomLabels to_random_labels(uint64_t key, int64_t first, int64_t count, int64_t rows,
                                     const Array<uint64_t>& observed,
                                     const std::optional<Array<uint32_t>>& seats) {
  require(rows > 0 && rows <= kMostRows && observed.size() == ceil_div(rows, kWordRows),
          "row count out of range");
  require(first >= 0 && count > 0 && count <= UINT32_MAX - first, "labellings out of range");
  require(!seats || (seats->size() == rows && first % 64 == 0),
          "swaps need a seat per row, and start at a multiple of 64");
  int64_t marked = 0;
  for (int64_t w = 0; w < observed.size(); ++w) marked += __builtin_popcountll(observed.data()[w]);
  require(marked <= rows, "more rows are marked than exist");
  return {{key, first, count}, observed.data(), marked, seats ? seats->data() : nullptr};
}

inline SlotMap to_slot_map(double factor, uint32_t first_key, uint32_t last_key) {
  require(factor > 0 && factor < 1e200 && first_key < kInfiniteKey && last_key < kInfiniteKey,
          "slots out of range");
  return SlotMap::covering(factor, first_key, last_key);
}

// Lets Ctrl-C through, and calls `report` unless it is None. The caller keeps `report` alive.
inline Monitor to_monitor(py::handle report) {
  return [report](double done) {
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!report.is_none()) report(done);
  };
}

template <class Work>
auto without_gil(Work work) {
  const py::gil_scoped_release release;
  return work();
}

// Runs work(PairSums) without the GIL and returns (split, both, moments).
template <class Work>
py::tuple collect_sums(int64_t kernels, int64_t labellings, Work work) {
  Array<double> split({kernels, labellings}), both({kernels, labellings}), moments({kernels, int64_t(2)});
  const PairSums out{split.mutable_data(), both.mutable_data(), moments.mutable_data()};
  without_gil([&] { work(out); });
  return py::make_tuple(split, both, moments);
}

}  // namespace flashmmd::bindings
