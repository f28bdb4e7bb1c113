// Checked conversions between Python objects and the core's views.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "core/kernels.hpp"
#include "core/labels.hpp"
#include "core/monitor.hpp"
#include "core/pair_sums.hpp"
#include "core/points.hpp"

namespace flashmmd::bindings {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style>;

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
    require((kernel.measure == Measure::dot) == (kernels[0].measure == Measure::dot),
            "distances and inner products need separate passes");
  }
  return kernels;
}

inline bool is_float32(const py::array& array) {
  if (array.dtype().equal(py::dtype::of<float>())) return true;
  require(array.dtype().equal(py::dtype::of<double>()), "expected float32 or float64");
  return false;
}

inline PointsView to_points(const py::array& panels, int64_t rows) {
  require(panels.ndim() == 3 && panels.shape(1) > 0 && panels.shape(2) == kPanelRows &&
              (panels.flags() & py::array::c_style),
          "points must be contiguous panels of 16 rows");
  require(rows > 0 && rows <= kMostRows && ceil_div(rows, kPanelRows) == panels.shape(0),
          "the row count does not match the panels");
  return {panels.data(), is_float32(panels), rows, panels.shape(1)};
}

inline LabelsView to_labels(const Array<uint64_t>& words, int64_t rows) {
  require(words.ndim() == 2 && words.shape(0) == ceil_div(rows, kWordRows), "labels do not match the rows");
  return {words.data(), words.shape(1)};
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
