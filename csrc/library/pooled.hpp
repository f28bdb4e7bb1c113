// A caller's rows and kernels, as the engines read them.
#pragma once

#include "cpu/buffer.hpp"
#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"
#include "flashmmd/flashmmd.hpp"

namespace flashmmd::library {

// Checks the thread count.
cpu::Context context_for(int threads);

// Kernels that share a pass over the pairs.
struct Group {
  int exponent;  // rows are divided by 2 to this power
  std::vector<KernelSpec> specs;
  std::vector<size_t> positions;
};

// Checks the kernels.
std::vector<Group> group_kernels(const std::vector<Kernel>& kernels);

// The samples' rows, one sample after the other. With `places`, row i of those goes to places[i].
class Panels {
 public:
  explicit Panels(const std::vector<Rows>& samples, const std::vector<int64_t>& places = {});

  int64_t rows() const { return rows_; }

  // Valid until the next call.
  PointsView in_units_of(const Group& group) const;

 private:
  std::vector<Rows> samples_;
  std::vector<int64_t> places_;
  int64_t rows_ = 0;
  cpu::Buffer<double> panels_;
};

}  // namespace flashmmd::library
