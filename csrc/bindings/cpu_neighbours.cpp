// Orders rows so that near ones come together.
#include "bindings/runner.hpp"
#include "cpu/neighbours.hpp"

namespace flashmmd::bindings {
namespace {

Array<int64_t> nearby_order(const Runner& runner, const Array<float>& coordinates, int64_t leaf_rows) {
  require(
      coordinates.ndim() == 2 && coordinates.size() > 0 && coordinates.shape(0) <= kMostRows && leaf_rows > 0,
      "coordinates out of range");
  const int64_t rows = coordinates.shape(0), dims = coordinates.shape(1);
  Array<int64_t> order(rows);
  int64_t* out = order.mutable_data();
  without_gil([&] { cpu::nearby_order(runner.context, coordinates.data(), rows, dims, leaf_rows, out); });
  return order;
}

Array<double> cell_marks(const Runner& runner, const Array<uint64_t>& words, int64_t cell_words) {
  require(words.ndim() == 2 && cell_words > 0 && cell_words <= kMostRows, "cells out of range");
  const LabelsView labels{words.data(), words.shape(1)};
  const int64_t size = words.shape(0);
  Array<double> marks({ceil_div(size, cell_words), labels.count});
  double* out = marks.mutable_data();
  without_gil([&] { cpu::cell_marks(runner.context, labels, size, cell_words, out); });
  return marks;
}

}  // namespace

void bind_neighbours(RunnerClass& runner) {
  runner.def("nearby_order", nearby_order).def("cell_marks", cell_marks);
}

}  // namespace flashmmd::bindings
