// Takes over a tensor from a DLPack capsule. The structs mirror the DLPack ABI, version 1.
#pragma once

#include "bindings/arrays.hpp"
#include "cuda/ingest.hpp"

namespace flashmmd::bindings {

namespace dlpack {

enum DeviceType : int32_t { kCuda = 2, kCudaManaged = 13 };
enum TypeCode : uint8_t { kInt = 0, kUInt = 1, kFloat = 2, kBfloat = 4, kComplex = 5, kBool = 6 };

struct Tensor {
  void* data;
  int32_t device_type, device, axes;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};

struct Managed {
  Tensor tensor;
  void* context;
  void (*deleter)(Managed*);
};

struct ManagedVersioned {
  uint32_t major, minor;
  void* context;
  void (*deleter)(ManagedVersioned*);
  uint64_t flags;
  Tensor tensor;
};

}  // namespace dlpack

// Calls the producer's deleter once, on destruction, which needs the GIL.
class BorrowedTensor {
 public:
  explicit BorrowedTensor(const py::capsule& capsule) {
    if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned")) {
      const auto* managed = take<dlpack::ManagedVersioned>(capsule, "used_dltensor_versioned");
      require(managed->major == 1, "this version of DLPack is not supported");
      tensor_ = &managed->tensor;
    } else {
      require(PyCapsule_IsValid(capsule.ptr(), "dltensor"), "expected an unused DLPack capsule");
      tensor_ = &take<dlpack::Managed>(capsule, "used_dltensor")->tensor;
    }
  }

  // A one-dimensional tensor is a column, or with `as_row` a row.
  cuda::TensorView view(int device, bool as_row = false) const {
    const dlpack::Tensor& tensor = *tensor_;
    require(tensor.device_type == dlpack::kCudaManaged ||
                (tensor.device_type == dlpack::kCuda && tensor.device == device),
            "the array is not on the device that it reported");
    require(tensor.axes >= 1 && tensor.axes <= cuda::kMostAxes,
            "a device array needs from 1 to 8 axes; reshape it");
    require(tensor.shape, "the array has no shape");
    const int added = as_row && tensor.axes == 1;
    cuda::TensorView view{
        static_cast<char*>(tensor.data) + tensor.byte_offset, element(), tensor.axes + added, {1}, {0}, 1, 1};
    int64_t compact_stride = 1, span = 1;  // `span` leaves out empty axes, so it bounds every product here
    for (int axis = tensor.axes - 1; axis >= 0; --axis) {
      const int64_t length = tensor.shape[axis];
      require(length >= 0 && !__builtin_mul_overflow(span, length ? length : 1, &span),
              "the array's shape is out of range");
      view.shape[axis + added] = length;
      view.strides[axis + added] = tensor.strides ? tensor.strides[axis] : compact_stride;
      compact_stride *= length;
      (axis + added == 0 ? view.rows : view.columns) *= length;
    }
    return view;
  }

  cuda::Element element() const {
    using cuda::Element;
    const int code = tensor_->code, bits = tensor_->lanes == 1 ? tensor_->bits : 0;
    for (int size = 0; size < 4; ++size) {
      if (bits != 8 << size) continue;
      if (code == dlpack::kInt) return Element(int(Element::i8) + size);
      if (code == dlpack::kUInt || code == dlpack::kBool) return Element(int(Element::u8) + size);
      if (code == dlpack::kFloat && size > 0)
        return size == 1 ? Element::f16 : size == 2 ? Element::f32 : Element::f64;
      if (code == dlpack::kBfloat && size == 1) return Element::bf16;
    }
    throw py::type_error(
        code == dlpack::kComplex
            ? "The device array holds complex numbers, but only real numbers can be compared. Put "
              "the real and imaginary parts in separate columns."
            : "The device array's type is not supported. Convert it to float32.");
  }

 private:
  template <class Managed>
  Managed* take(const py::capsule& capsule, const char* used_name) {
    auto* managed = capsule.get_pointer<Managed>();
    if (PyCapsule_SetName(capsule.ptr(), used_name) != 0) throw py::error_already_set();
    owner_ = std::shared_ptr<void>(managed, [](Managed* taken) {
      const py::error_scope pending;  // the deleter may run Python code while an exception unwinds
      if (taken->deleter) taken->deleter(taken);
    });
    return managed;
  }

  std::shared_ptr<void> owner_;
  const dlpack::Tensor* tensor_ = nullptr;
};

}  // namespace flashmmd::bindings
