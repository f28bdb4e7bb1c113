// flashmmd._cuda. Python callers see its signatures in _cuda.pyi.
#include <optional>
#include <variant>

#include "bindings/dlpack.hpp"
#include "bindings/gpu_runner.hpp"
#include "cuda/distances.hpp"
#include "cuda/gram.hpp"
#include "cuda/labellings.hpp"
#include "cuda/rows.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cuda;

using Runner = GpuRunner;

// (part, parts)
using ShareTuple = std::pair<int64_t, int64_t>;

Share to_share(const ShareTuple& tuple) {
  require(tuple.first >= 0 && tuple.first < tuple.second, "the share is out of range");
  return {tuple.first, tuple.second};
}

// Producers want the array's device to be current, and make our stream wait for their pending work.
BorrowedTensor borrow(const Runner& runner, const py::function& export_to_stream) {
  const DeviceScope scope(runner.session.device());
  return BorrowedTensor(export_to_stream(uintptr_t(runner.session.stream())));
}

DeviceArray upload(const Runner& runner, const py::array& array) {
  require(array.flags() & py::array::c_style, "only contiguous arrays can be uploaded");
  DeviceArray copy(runner, shape_of(array), array.dtype());
  const void* from = array.data();
  runner.run([&] { runner.session.upload(copy.data(runner), from, copy.memory->bytes()); });
  return copy;
}

py::array download(const Runner& runner, const DeviceArray& array) {
  py::array copy(array.dtype, array.shape);
  void* to = copy.mutable_data();
  runner.run([&] { runner.session.download(to, array.data(runner), array.memory->bytes()); });
  return copy;
}

// Another library's array, or one of our own matrices.
using Source = std::variant<const BorrowedTensor*, const DeviceArray*>;

TensorView tensor_of(const Runner& runner, const Source& source) {
  require(std::visit([](auto* given) { return given != nullptr; }, source), "expected an array");
  if (source.index() == 0) return std::get<0>(source)->view(runner.session.device());
  const RowsView own = rows_of(runner, *std::get<1>(source));
  return {own.data,
          own.is_float32 ? Element::f32 : Element::f64,
          2,
          {own.rows, own.columns},
          {own.columns, 1},
          own.rows,
          own.columns};
}

py::tuple gather(const Runner& runner, const Source& source, const Array<int64_t>& places, double largest,
                 const DeviceArray& into) {
  const TensorView tensor = tensor_of(runner, source);
  const RowsView rows = rows_of(runner, into);
  require(tensor.columns == rows.columns && tensor.rows == places.size() && all_below(places, rows.rows),
          "the array does not have the shape that it reported");
  const BadValue bad =
      runner.run([&] { return gather_rows(runner.session, tensor, places.data(), largest, rows); });
  return py::make_tuple(bad.position, bad.value);
}

Array<double> cells(const Runner& runner, const Source& source, const Array<int64_t>& rows,
                    const Array<int64_t>& columns) {
  const TensorView tensor = tensor_of(runner, source);
  require(all_below(rows, tensor.rows) && all_below(columns, tensor.columns), "cells out of range");
  Array<double> values({rows.size(), columns.size()});
  double* out = values.mutable_data();
  runner.run([&] {
    read_cells(runner.session, tensor, rows.data(), rows.size(), columns.data(), columns.size(), out);
  });
  return values;
}

Array<uint64_t> hashes(const Runner& runner, const Source& source, const Array<uint64_t>& factors) {
  const TensorView tensor = tensor_of(runner, source);
  require(factors.size() == tensor.columns, "the factors do not match the columns");
  Array<uint64_t> by_row(tensor.rows);
  uint64_t* out = by_row.mutable_data();
  runner.run([&] { hash_rows(runner.session, tensor, factors.data(), out); });
  return by_row;
}

int64_t normalise(const Runner& runner, const DeviceArray& array) {
  const RowsView rows = rows_of(runner, array);
  return runner.run([&] { return normalise_rows(runner.session, rows); });
}

Array<double> outer_products(const Runner& runner, const DeviceArray& array, int64_t first, int64_t stop,
                             const Array<double>& origin, double unit) {
  const RowsView rows = rows_of(runner, array);
  require(first >= 0 && first < stop && stop <= rows.rows && origin.size() == rows.columns,
          "rows out of range");
  Array<double> sums({rows.columns + 1, rows.columns + 1});
  double* out = sums.mutable_data();
  runner.run([&] { sum_outer_products(runner.session, rows, first, stop, origin.data(), unit, out); });
  return sums;
}

DeviceArray take(const Runner& runner, const DeviceArray& panels, int64_t rows,
                 const Array<int64_t>& chosen) {
  const PointsView view = points_of(runner, panels, rows);
  require(all_below(chosen, rows), "rows out of range");
  DeviceArray taken(runner, {ceil_div(int64_t(chosen.size()), kPanelRows), view.dims, kPanelRows},
                    panels.dtype);
  runner.run([&] { take_points(runner.session, view, chosen.data(), chosen.size(), taken.data(runner)); });
  return taken;
}

py::tuple summarise(const Runner& runner, const DeviceArray& array, const Array<int64_t>& sample) {
  const RowsView rows = rows_of(runner, array);
  require(sample.size() >= 2 && sample.size() <= 4096 && all_below(sample, rows.rows), "sample out of range");
  Array<double> summary({int64_t(3), rows.columns}), gaps(sample.size() - 1);
  double *summary_data = summary.mutable_data(), *gap_data = gaps.mutable_data();
  runner.run([&] {
    summarise_rows(runner.session, rows, sample.data(), int(sample.size()), summary_data, gap_data);
  });
  return py::make_tuple(summary, gaps);
}

DeviceArray points(const Runner& runner, const DeviceArray& array, const Array<double>& origin, double unit,
                   bool to_float32) {
  const RowsView rows = rows_of(runner, array);
  require(origin.size() == rows.columns, "the origin does not match the columns");
  DeviceArray panels(runner, {ceil_div(rows.rows, kPanelRows), rows.columns, kPanelRows},
                     real_type(to_float32));
  runner.run(
      [&] { pack_points(runner.session, rows, origin.data(), unit, to_float32, panels.data(runner)); });
  return panels;
}

template <class Fill>
DeviceArray make_labels(const Runner& runner, int64_t rows, int64_t count, Fill fill) {
  DeviceArray words(runner, {ceil_div(rows, kWordRows), count}, py::dtype::of<uint64_t>());
  runner.run([&] { fill(static_cast<uint64_t*>(words.data(runner))); });
  return words;
}

DeviceArray random_labels(const Runner& runner, uint64_t key, int64_t first, int64_t count, int64_t rows,
                          const Array<uint64_t>& observed, const std::optional<Array<uint32_t>>& seats) {
  const RandomLabels request = to_random_labels(key, first, count, rows, observed, seats);
  return make_labels(runner, rows, count, [&](uint64_t* words) {
    request.seats ? draw_pair_swaps(runner.session, request.range, rows, request.seats, words)
                  : draw_permutations(runner.session, request.range, rows, request.marked, words);
    if (first == 0) replace_first_labelling(runner.session, request.observed, rows, count, words);
  });
}

Array<int64_t> label_sums(const Runner& runner, const BorrowedTensor& tensor) {
  const TensorView labels = tensor.view(runner.session.device(), true);
  Array<int64_t> sums(labels.rows);
  int64_t* out = sums.mutable_data();
  runner.run([&] { count_labels(runner.session, labels, out); });
  return sums;
}

DeviceArray given_labels(const Runner& runner, const BorrowedTensor& tensor, int64_t first,
                         const Array<uint8_t>& inverted) {
  const TensorView labels = tensor.view(runner.session.device(), true);
  const int64_t count = inverted.size();
  require(first >= 0 && first <= labels.rows - count, "labellings out of range");
  return make_labels(runner, labels.columns, count, [&](uint64_t* words) {
    pack_labels(runner.session, labels, first, count, inverted.data(), words);
  });
}

Array<double> pairs(const Runner& runner, const DeviceArray& panels, int64_t rows, int measure,
                    const Array<int64_t>& first, const Array<int64_t>& second) {
  const PointsView view = points_of(runner, panels, rows);
  const int64_t count = first.size();
  require(second.size() == count && all_below(first, rows) && all_below(second, rows), "rows out of range");
  Array<double> values(count);
  double* out = values.mutable_data();
  runner.run([&] {
    pair_measures(runner.session, view, to_measure(measure), first.data(), second.data(), count, out);
  });
  return values;
}

template <bool kLargestOnly>
Array<double> between(const Runner& runner, const DeviceArray& a_panels, int64_t a_rows,
                      const DeviceArray& b_panels, int64_t b_rows, int measure) {
  const PointsView a = points_of(runner, a_panels, a_rows), b = points_of(runner, b_panels, b_rows);
  require(a.dims == b.dims && a.rows > 0, "the two sets of points differ in kind");
  Array<double> values(kLargestOnly ? Shape{b.rows} : Shape{a.rows, b.rows});
  double* out = values.mutable_data();
  runner.run([&] {
    (kLargestOnly ? largest_measures : cross_measures)(runner.session, a, b, to_measure(measure), out);
  });
  return values;
}

// With `run_rows` above 0, only the pairs within runs of that many rows count.
py::tuple slots(const Runner& runner, const DeviceArray& panels, int64_t rows, int measure, double factor,
                uint32_t first, uint32_t last, const ShareTuple& share, int64_t run_rows) {
  const PointsView view = points_of(runner, panels, rows);
  const SlotMap map = to_slot_map(factor, first, last);
  Array<uint64_t> counts(map.size()), low_bits(map.size());
  uint64_t *count_data = counts.mutable_data(), *low_data = low_bits.mutable_data();
  runner.run([&] {
    run_rows > 0 ? slot_histogram_of_runs(runner.session, view, to_distance(measure), map,
                                          smaller(run_rows, larger<int64_t>(rows, 1)), count_data, low_data)
                 : slot_histogram(runner.session, view, to_distance(measure), map, to_share(share),
                                  count_data, low_data);
  });
  return py::make_tuple(counts, low_bits);
}

py::tuple gram(const Runner& runner, const DeviceArray& panels, int64_t rows, const KernelTuples& tuples,
               const DeviceArray& words, const ShareTuple& share) {
  const PointsView view = points_of(runner, panels, rows);
  const LabelsView labels = labels_of(runner, words, rows);
  const auto kernels = to_bank(tuples);
  return collect_sums(int64_t(kernels.size()), labels.count, [&](const PairSums& out) {
    const DeviceScope scope(runner.session.device());
    gram_sums(runner.session, view, kernels, labels, to_share(share), out);
  });
}

py::tuple gram_of_matrix(const Runner& runner, const DeviceArray& values, const Array<int64_t>& index,
                         const DeviceArray& words, const ShareTuple& share) {
  const RowsView square = rows_of(runner, values);
  require(square.rows == square.columns && all_below(index, square.rows), "an index lies outside the matrix");
  const int64_t rows = index.size(), size = values.dtype.itemsize();
  const LabelsView labels = labels_of(runner, words, rows);
  return collect_sums(1, labels.count, [&](const PairSums& out) {
    const DeviceScope scope(runner.session.device());
    const DeviceVector<int64_t> device_index(runner.session, rows, index.data());
    const MatrixView matrix{static_cast<const char*>(square.data),
                            square.is_float32,
                            square.columns * size,
                            size,
                            device_index.data(),
                            rows};
    gram_sums(runner.session, matrix, labels, to_share(share), out);
  });
}

// A rounding is (centre, gain, limb).
py::tuple planes(const Runner& runner, const DeviceArray& panels, int64_t rows, const KernelTuples& tuples,
                 const std::vector<std::tuple<float, float, int>>& roundings, const DeviceArray& words,
                 const ShareTuple& share) {
  const PointsView view = points_of(runner, panels, rows);
  const LabelsView labels = labels_of(runner, words, rows);
  const auto kernels = to_bank(tuples);
  require(roundings.size() == kernels.size(), "each plane needs a rounding");
  std::vector<Plane> all;
  for (const auto& [centre, gain, limb] : roundings) {
    require(limb >= 0 && limb <= int(Limb::low), "unknown limb");
    all.push_back({kernels[all.size()], centre, gain, Limb(limb)});
  }
  const auto count = int64_t(all.size());
  Array<int64_t> both({count, labels.count}), either({count, labels.count + 1});
  const PlaneSums out{both.mutable_data(), either.mutable_data()};
  runner.run([&] { plane_sums(runner.session, view, all, labels, to_share(share), out); });
  return py::make_tuple(both, either);
}

}  // namespace

PYBIND11_MODULE(_cuda, module) {
  module.attr("LIMB_LIMIT") = kLimbLimit;
  py::register_local_exception<DeviceError>(module, "DeviceError", PyExc_RuntimeError);
  module.def("availability", [] {
    const Availability found = without_gil(availability);
    return py::make_tuple(found.devices, found.reason, found.is_wasted);
  });
  module.def("device_facts", [](int device) {
    const DeviceFacts facts = device_facts(device);
    return py::make_tuple(facts.name, facts.capability, facts.multiprocessors);
  });

  py::class_<BorrowedTensor>(module, "BorrowedTensor", py::module_local())
      .def_property_readonly("element", [](const BorrowedTensor& tensor) { return int(tensor.element()); });

  py::class_<DeviceArray>(module, "DeviceArray", py::module_local())
      .def(py::init<const Runner&, std::vector<int64_t>, py::dtype>())
      .def_readonly("shape", &DeviceArray::shape)
      .def_readonly("dtype", &DeviceArray::dtype);

  const py::arg next;
  const py::arg_v share = py::arg("share") = ShareTuple{0, 1};
  py::class_<Runner> runner_class(module, "Runner", py::module_local());
  bind_device_table(runner_class);
  runner_class.def(py::init<int, py::object>())
      .def_property_readonly("device", [](const Runner& runner) { return runner.session.device(); })
      .def("borrow", borrow)
      .def("upload", upload)
      .def("download", download)
      .def("gather", gather)
      .def("cells", cells)
      .def("hashes", hashes)
      .def("normalise", normalise)
      .def("outer_products", outer_products)
      .def("take", take)
      .def("summarise", summarise)
      .def("points", points)
      .def("random_labels", random_labels)
      .def("label_sums", label_sums)
      .def("given_labels", given_labels)
      .def("pair_measures", pairs)
      .def("cross_measures", between<false>)
      .def("largest_measures", between<true>)
      .def("slot_histogram", slots, next, next, next, next, next, next, share, py::arg("run_rows") = 0)
      .def("gram", gram, next, next, next, next, share)
      .def("gram_of_matrix", gram_of_matrix, next, next, next, share)
      .def("plane_sums", planes, next, next, next, next, next, share);
}

}  // namespace flashmmd::bindings
