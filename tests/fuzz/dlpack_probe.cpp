// The CUDA module's reading of DLPack capsules, on its own, so that it can be fuzzed without a GPU.
#include "bindings/dlpack.hpp"

using namespace flashmmd::bindings;

PYBIND11_MODULE(_dlpack_probe, module) {
  module.def("read", [](const py::capsule& capsule, int device, bool as_row) {
    const auto view = BorrowedTensor(capsule).view(device, as_row);
    return py::make_tuple(reinterpret_cast<uintptr_t>(view.data), Shape(view.shape, view.shape + view.axes),
                          Shape(view.strides, view.strides + view.axes), view.rows, view.columns);
  });
}
