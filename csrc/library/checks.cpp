#include "library/checks.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <stdexcept>

namespace flashmmd::library {
namespace {

constexpr size_t kMostRows = INT32_MAX / 2, kMostColumns = INT32_MAX, kMostResamples = INT32_MAX;
constexpr int kMostThreads = 4096;

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

}  // namespace

void check_rows(const Rows& sample, const std::string& name) {
  if (sample.rows < 2 || sample.rows > kMostRows) {
    refuse(name, " needs at least two rows and at most ", kMostRows, ", but has ", sample.rows, ".");
  }
  if (sample.columns < 1 || sample.columns > kMostColumns) {
    refuse(name, " needs from 1 to ", kMostColumns, " columns, but has ", sample.columns, ".");
  }
  if (!sample.floats && !sample.doubles)
    refuse(name, " is a null pointer. Pass the address of its first row.");
  for (size_t row = 0; row < sample.rows; ++row) {
    for (size_t column = 0; column < sample.columns; ++column) {
      if (const double value = value_at(sample, row, column); !std::isfinite(value)) {
        refuse(name, " has ", value, " at row ", row, ", column ", column, ". Drop or impute such values.");
      }
    }
  }
}

void check_samples(const Rows& x, const Rows& y) {
  check_rows(x, "x");
  check_rows(y, "y");
  if (x.columns != y.columns) {
    refuse("x and y need the same columns, but x has ", x.columns, " and y has ", y.columns, ".");
  }
}

void check_kernels(const std::vector<Kernel>& kernels) {
  if (kernels.empty()) refuse("At least one kernel is needed.");
  for (const Kernel& kernel : kernels) {
    if (!std::isnormal(kernel.bandwidth) || kernel.bandwidth < 0) {
      refuse("A bandwidth must be positive, finite and not subnormal, but is ", kernel.bandwidth, ".");
    }
  }
}

void check_labellings(const std::vector<std::vector<bool>>& labellings, size_t rows) {
  if (labellings.empty()) refuse("At least one labelling is needed.");
  for (size_t b = 0; b < labellings.size(); ++b) {
    const std::vector<bool>& labels = labellings[b];
    if (labels.size() != rows) {
      refuse("Labelling ", b, " has ", labels.size(), " entries, but needs one for each of ", rows, " rows.");
    }
    const auto marked = size_t(std::count(labels.begin(), labels.end(), true));
    if (marked < 2 || rows - marked < 2) {
      refuse("Labelling ", b, " splits the rows ", marked, " to ", rows - marked,
             ", but each side needs two.");
    }
  }
}

void check_resamples(size_t resamples, size_t fewest) {
  if (resamples < fewest || resamples > kMostResamples) {
    refuse("resamples must be from ", fewest, " to ", kMostResamples, ", but is ", resamples, ".");
  }
}

void check_threads(int threads) {
  if (threads < 0 || threads > kMostThreads) {
    refuse("threads must be from 1 to ", kMostThreads, ", or 0 for the default, but is ", threads, ".");
  }
}

}  // namespace flashmmd::library
