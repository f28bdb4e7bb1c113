// Kernel two-sample tests (Gretton et al., JMLR 13, 2012). This header is the whole public C++ interface.
//
// Calls keep no state, so several threads may make them at once. Results do not depend on the thread count.
// Bad input throws std::invalid_argument, and a lack of memory std::bad_alloc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace flashmmd {

// A view of contiguous row-major data. Floats are widened: all arithmetic is in double precision.
struct Rows {
  Rows(const float* values, std::size_t row_count, std::size_t column_count)
      : floats(values), rows(row_count), columns(column_count) {}
  Rows(const double* values, std::size_t row_count, std::size_t column_count)
      : doubles(values), rows(row_count), columns(column_count) {}

  const float* floats = nullptr;
  const double* doubles = nullptr;
  std::size_t rows, columns;
};

// A function of t = distance / bandwidth.
struct Kernel {
  enum Family {
    gaussian,  // exp(-t^2 / 2), of the Euclidean distance
    laplace,   // exp(-t), of the L1 distance
    imq,       // (1 + t^2)^(-1/2), of the Euclidean distance
  };
  Family family;
  double bandwidth;
};

struct Options {
  std::size_t resamples = 2000;
  std::uint64_t seed = 0;  // names the same labellings on every machine
  int threads = 0;         // 0 for OpenMP's limit, or for every core in a build without OpenMP
  // 0 permutes rows. Otherwise about this many random batches of rows are permuted; 256 is a good number. The
  // statistic is the same and the level exact, but a resample then costs the same whatever the rows.
  std::size_t batches = 0;
};

struct TestResult {
  double statistic;  // the unbiased MMD^2, which may be negative
  double pvalue;
  bool enumerated;  // whether every labelling was used, as there were at most `resamples`
};

// The unbiased MMD^2 as [kernel][labelling]: x against y, and then `resamples` uniformly random splits of
// their pooled rows into the same sizes. With no resamples it is just the statistic.
std::vector<std::vector<double>> permuted_mmd2(const Rows& x, const Rows& y,
                                               const std::vector<Kernel>& kernels,
                                               const Options& options = {});

// The same for given labellings. Each has one entry per pooled row, and at least two of either value.
std::vector<std::vector<double>> labelled_mmd2(const Rows& pooled,
                                               const std::vector<std::vector<bool>>& labellings,
                                               const std::vector<Kernel>& kernels, int threads = 0);

// Kernel sums between units of consecutive rows, as [kernel][a * sizes.size() + c]. An entry sums k(i, j)
// over the rows i of unit a and j of unit c, leaving out i = j.
std::vector<std::vector<double>> unit_table(const Rows& pooled, const std::vector<std::size_t>& sizes,
                                            const std::vector<Kernel>& kernels, int threads = 0);

// The permutation test. Statistics that differ only by rounding count as tied. The level is exact provided
// that the kernel was chosen without regard to which row is in which sample.
TestResult mmd_test(const Rows& x, const Rows& y, const Kernel& kernel, const Options& options = {});

}  // namespace flashmmd
