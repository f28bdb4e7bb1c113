#include "cpu/bin_sums.hpp"

#include <algorithm>

#include "core/compensated.hpp"
#include "cpu/buffer.hpp"

namespace flashmmd::cpu {
namespace {

struct Workspace {
  Buffer<double> scratch, of_strip;
  std::vector<CompensatedSum> of_item;  // [kernel][bin of b]
};

}  // namespace

// An item is one strip's rows, all of one bin, against the whole of b.
void bin_sums(const Context& context, const BinnedPoints& a, const BinnedPoints& b, bool above_diagonal,
              const std::vector<KernelSpec>& kernels, double* sums) {
  const KernelList list{kernels.data(), int64_t(kernels.size())};
  const int64_t strips = ceil_div(a.size, kStripRows), others = b.count();
  std::vector<Workspace> workspaces(context.threads);
  std::vector<CompensatedSum> of_bin(list.count * others);

  const auto sum_item = [&](int64_t item, int worker) {
    Workspace& own = workspaces[worker];
    if (!own.scratch) own = {Buffer<double>(kDistances * kStripSize), Buffer<double>(list.count), {}};
    own.of_item.assign(of_bin.size(), {});
    const int64_t bin = item / strips, offset = item % strips * kStripRows;
    const auto rows = int(std::min<int64_t>(kStripRows, a.size - offset));
    for (int64_t other = above_diagonal ? bin : 0; other < others; ++other) {
      const bool is_own = above_diagonal && other == bin;
      for (int64_t column = is_own ? offset : 0; column < b.size; column += kStripColumns) {
        const Strip strip{bin * a.stride() + offset, other * b.stride() + column, rows,
                          int(std::min<int64_t>(kStripColumns, b.size - column))};
        context.routines.thinning.sum_pairs(a.points, b.points, strip, is_own, list, own.scratch.data(),
                                            own.of_strip.data());
        for (int64_t k = 0; k < list.count; ++k) own.of_item[k * others + other].add(own.of_strip[k]);
      }
    }
  };
  const auto commit = [&](int64_t item, int worker) {
    for (size_t i = 0; i < of_bin.size(); ++i) of_bin[i].add(workspaces[worker].of_item[i].value());
    if (item % strips != strips - 1) return;
    for (int64_t k = 0; k < list.count; ++k) {
      double* row = sums + (k * a.count() + item / strips) * others;
      for (int64_t other = 0; other < others; ++other) row[other] = of_bin[k * others + other].value();
    }
    of_bin.assign(of_bin.size(), {});
  };
  parallel_for_ordered(context, a.count() * strips, sum_item, commit);
}

}  // namespace flashmmd::cpu
