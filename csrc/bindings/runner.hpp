// What the files of flashmmd._cpu share. Each adds its methods to the Runner class.
#pragma once

#include "bindings/arrays.hpp"
#include "cpu/isa.hpp"
#include "cpu/parallel.hpp"

namespace flashmmd::bindings {

constexpr int kMostThreads = 4096;

// Owns what a Context refers to.
struct Runner {
  Runner(const std::string& isa, int threads, py::object report_)
      : report(std::move(report_)), context{cpu::routines_for(isa), threads, to_monitor(report)} {
    require(threads >= 1 && threads <= kMostThreads, "thread count out of range");
  }
  py::object report;
  cpu::Context context;
};

using RunnerClass = py::class_<Runner>;

inline PointsView points_of(const py::array& panels, int64_t rows) {
  require(is_plain(panels), "points must be contiguous and aligned");
  return to_points(panels.data(), shape_of(panels), panels.dtype(), rows);
}

inline void require_same_kind(const PointsView& a, const PointsView& b) {
  require(a.dims == b.dims && a.is_float32 == b.is_float32, "the two sets of points differ in kind");
}

inline LabelsView labels_of(const Array<uint64_t>& words, int64_t rows) {
  return to_labels(words.data(), shape_of(words), rows);
}

void bind_labels(RunnerClass& runner);
void bind_engines(py::module_& module, RunnerClass& runner);
void bind_neighbours(RunnerClass& runner);
void bind_features(RunnerClass& runner);
void bind_thinning(RunnerClass& runner);
void bind_table(RunnerClass& runner);
void bind_sweep(RunnerClass& runner);
void bind_gradient(RunnerClass& runner);

}  // namespace flashmmd::bindings
