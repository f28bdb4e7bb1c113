// What the files of flashmmd._cuda share. Each adds its methods to the Runner class.
#pragma once

#include <memory>

#include "bindings/arrays.hpp"
#include "cuda/ingest.hpp"

namespace flashmmd::bindings {

// Owns what its Session refers to.
struct GpuRunner {
  GpuRunner(int device, py::object report_)
      : report(std::move(report_)), session(device, to_monitor(report)) {}

  // Runs `work` on the device, without the GIL.
  template <class Work>
  auto run(Work work) const {
    return without_gil([&] {
      const cuda::DeviceScope scope(session.device());
      return work();
    });
  }

  py::object report;
  cuda::Session session;
};

// Device memory with a shape: rows, panels of points, or words of labels.
struct DeviceArray {
  DeviceArray(const GpuRunner& runner, std::vector<int64_t> shape_, py::dtype dtype_)
      : shape(std::move(shape_)), dtype(std::move(dtype_)) {
    size_t bytes = dtype.itemsize();
    for (int64_t length : shape) {
      require(length >= 0 && !__builtin_mul_overflow(bytes, size_t(length), &bytes), "shape out of range");
    }
    memory = runner.run([&] { return std::make_shared<cuda::DeviceMemory>(runner.session, bytes); });
  }

  void* data(const GpuRunner& runner) const {
    require(memory->device() == runner.session.device(), "the array is on another device");
    return memory->as<void>();
  }

  std::vector<int64_t> shape;
  py::dtype dtype;
  std::shared_ptr<cuda::DeviceMemory> memory;
};

inline py::dtype real_type(bool float32) {
  return float32 ? py::dtype::of<float>() : py::dtype::of<double>();
}

inline cuda::RowsView rows_of(const GpuRunner& runner, const DeviceArray& rows) {
  require(rows.shape.size() == 2 && rows.shape[0] > 0 && rows.shape[1] > 0, "expected a matrix");
  return {rows.data(runner), is_float32(rows.dtype), rows.shape[0], rows.shape[1]};
}

inline PointsView points_of(const GpuRunner& runner, const DeviceArray& panels, int64_t rows) {
  return to_points(panels.data(runner), panels.shape, panels.dtype, rows);
}

inline LabelsView labels_of(const GpuRunner& runner, const DeviceArray& words, int64_t rows) {
  require(words.dtype.equal(py::dtype::of<uint64_t>()), "labels must be 64-bit words");
  const LabelsView labels = to_labels(static_cast<const uint64_t*>(words.data(runner)), words.shape, rows);
  require(labels.count > 0 && labels.count <= 1 << 20, "labellings out of range for one pass");
  return labels;
}

void bind_device_table(py::class_<GpuRunner>& runner);

}  // namespace flashmmd::bindings
