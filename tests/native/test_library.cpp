// The installed C++ library, against plain loops and known values. `.ci/full cmake` runs it.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <flashmmd/flashmmd.hpp>
#include <future>
#include <map>
#include <random>
#include <stdexcept>
#include <string>

namespace {

using namespace flashmmd;
using Values = std::vector<double>;

int checks = 0, failures = 0;

void expect(bool holds, const char* what, int line) {
  ++checks;
  if (!holds) ++failures, std::printf("line %d failed: %s\n", line, what);
}

template <class Call>
bool refuses(Call call, const std::string& words) {
  try {
    call();
  } catch (const std::invalid_argument& error) {
    return std::string(error.what()).find(words) != std::string::npos;
  }
  return false;
}

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define EXPECT_REFUSED(words, ...) expect(refuses([&] { __VA_ARGS__; }, words), words, __LINE__)

const Kernel kGaussian{Kernel::gaussian, 1};
const Values kX{0, 1, 2}, kY{1, 3, 4, 6, 7};

template <class T>
Rows rows_of(const std::vector<T>& values, size_t columns = 1) {
  return {values.data(), values.size() / columns, columns};
}

template <class T = double>
std::vector<T> moved(const Values& values, double factor, double offset) {
  std::vector<T> result;
  for (const double value : values) result.push_back(T(value * factor + offset));
  return result;
}

Values uniform(size_t size, std::mt19937& random) {
  Values values(size);
  for (double& value : values) value = double(random()) * 0x1p-32;
  return values;
}

double plain_mmd2(const Values& z, size_t columns, const std::vector<bool>& labels, const Kernel& kernel) {
  long double sums[3] = {}, pairs[3] = {};
  for (size_t i = 0; i < labels.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      double l1 = 0, squares = 0;
      for (size_t c = 0; c < columns; ++c) {
        const double t = (z[i * columns + c] - z[j * columns + c]) / kernel.bandwidth;
        l1 += std::abs(t), squares += t * t;
      }
      sums[labels[i] + labels[j]] += kernel.family == Kernel::gaussian  ? std::exp(-squares / 2)
                                     : kernel.family == Kernel::laplace ? std::exp(-l1)
                                                                        : 1 / std::sqrt(1 + squares);
      ++pairs[labels[i] + labels[j]];
    }
  }
  return double(sums[0] / pairs[0] + sums[2] / pairs[2] - 2 * sums[1] / pairs[1]);
}

bool is_worked_example(const TestResult& result) {
  return std::abs(result.statistic - 0.186117482525) < 1e-12 && result.pvalue == 11.0 / 56 &&
         result.enumerated;
}

void test_known_values() {
  EXPECT(is_worked_example(mmd_test(rows_of(kX), rows_of(kY), kGaussian, {56})));
  EXPECT(is_worked_example(mmd_test(rows_of(kY), rows_of(kX), kGaussian)));
  EXPECT(!mmd_test(rows_of(kX), rows_of(kY), kGaussian, {55}).enumerated);
  EXPECT(
      is_worked_example(mmd_test(rows_of(moved<float>(kX, 1, 1e5)), rows_of(moved(kY, 1, 1e5)), kGaussian)));
  EXPECT(is_worked_example(mmd_test(rows_of(moved(kX, 1, 1e15)), rows_of(moved(kY, 1, 1e15)), kGaussian)));
  for (const double unit : {1e-300, 1e-160, 1e-6, 1e6, 1e160, 1e300}) {
    EXPECT(is_worked_example(
        mmd_test(rows_of(moved(kX, unit, 0)), rows_of(moved(kY, unit, 0)), {Kernel::gaussian, unit})));
  }
  const Values pair{0, 1};
  EXPECT(std::abs(permuted_mmd2(rows_of(pair), rows_of(pair), {kGaussian}, {0})[0].at(0) + 0.393469340287) <
         1e-12);
  std::mt19937 random(0);
  EXPECT(mmd_test(rows_of(uniform(20, random)), rows_of(moved(uniform(20, random), 1, 100)), kGaussian, {99})
             .pvalue == 0.01);
}

// With all rows equal but one, every labelling has the same statistic.
void test_ties() {
  for (const auto& [m, n] : {std::pair{4, 4}, {2, 700}, {700, 2}, {300, 411}}) {
    for (const auto family : {Kernel::gaussian, Kernel::laplace, Kernel::imq}) {
      Values x(m, 1), y(n, 1);
      y.back() = 1.7;
      EXPECT(mmd_test(rows_of(x), rows_of(y), {family, 0.9}, {200}).pvalue == 1);
    }
  }
}

// 12,870 labellings take several passes. Mirror images are tied.
void test_enumeration() {
  std::mt19937 random(1);
  const Values z = uniform(16, random);
  std::vector<bool> labels(16);
  std::fill_n(labels.begin(), 8, true);
  const double observed = plain_mmd2(z, 1, labels, kGaussian);
  int reached = 0;
  do reached += plain_mmd2(z, 1, labels, kGaussian) >= observed - 1e-14;
  while (std::prev_permutation(labels.begin(), labels.end()));
  EXPECT(mmd_test({z.data(), 8, 1}, {z.data() + 8, 8, 1}, kGaussian, {20000}).pvalue == reached / 12870.0);
}

void test_given_labellings() {
  std::mt19937 random(2);
  const std::vector<Kernel> bank{{Kernel::imq, 2},
                                 {Kernel::laplace, 20},
                                 {Kernel::gaussian, 3},
                                 {Kernel::imq, 1e200},
                                 {Kernel::laplace, 1e-200}};
  for (const size_t columns : {1, 70}) {
    Values z = uniform(150 * columns, random);
    z[5 * columns] = 1e100;
    std::vector<std::vector<bool>> labellings;
    for (const int marked : {2, 40, 75, 148}) {
      std::vector<bool> labels(150);
      for (int i = 0; i < marked; ++i) labels[i * 7 % 150] = true;
      labellings.push_back(labels);
    }
    const auto values = labelled_mmd2(rows_of(z, columns), labellings, bank);
    for (size_t k = 0; k < bank.size(); ++k) {
      for (size_t b = 0; b < labellings.size(); ++b) {
        EXPECT(std::abs(values.at(k).at(b) - plain_mmd2(z, columns, labellings[b], bank[k])) < 1e-13);
      }
    }
  }
}

void test_random_labellings_are_uniform() {
  const Values x{0, 1}, y{0.3, 2.1, 3.7};
  const Values values = permuted_mmd2(rows_of(y), rows_of(x), {kGaussian}, {10000})[0];
  EXPECT(values.size() == 10001);
  EXPECT(std::abs(values[0] - plain_mmd2({0, 1, 0.3, 2.1, 3.7}, 1, {1, 1, 0, 0, 0}, kGaussian)) < 1e-14);
  EXPECT(!std::equal(values.begin() + 1, values.begin() + 50, values.begin() + 4097));
  std::map<double, int> counts;
  for (const double value : values) ++counts[value];
  EXPECT(counts.size() == 10);
  for (const auto& entry : counts) EXPECT(std::abs(entry.second - 1000) < 120);  // four deviations
}

void test_seed_decides_the_result() {
  std::mt19937 random(3);
  const Values x = uniform(900, random), y = uniform(1200, random);
  const auto run = [&](uint64_t seed, int threads) {
    return permuted_mmd2(rows_of(x, 3), rows_of(y, 3), {kGaussian}, {300, seed, threads});
  };
  auto concurrent = std::async(std::launch::async, run, 5, 3);
  const auto values = run(5, 1);
  EXPECT(values == concurrent.get());
  EXPECT(values != run(6, 1));
}

void test_bad_input() {
  const Rows x = rows_of(kX), y = rows_of(kY);
  const Values missing{0, 1, 2, NAN}, huge{0, 1e300};
  EXPECT_REFUSED("at row 1, column 1", mmd_test({kY.data(), 2, 2}, rows_of(missing, 2), kGaussian));
  EXPECT_REFUSED("x needs at least two rows", mmd_test({kX.data(), 1, 1}, y, kGaussian));
  EXPECT_REFUSED("columns, but has 0", mmd_test({kX.data(), 3, 0}, y, kGaussian));
  EXPECT_REFUSED("same columns", mmd_test(x, {kY.data(), 2, 2}, kGaussian));
  EXPECT_REFUSED("null pointer", mmd_test(x, {static_cast<const float*>(nullptr), 2, 1}, kGaussian));
  for (const double bandwidth : Values{0, -1, NAN, INFINITY}) {
    EXPECT_REFUSED("bandwidth must", mmd_test(x, y, {Kernel::imq, bandwidth}));
  }
  EXPECT_REFUSED("overflows", mmd_test(x, rows_of(huge), {Kernel::imq, 1e-300}));
  EXPECT_REFUSED("family", mmd_test(x, y, {Kernel::Family(3), 1}));
  EXPECT_REFUSED("resamples", mmd_test(x, y, kGaussian, {0}));
  EXPECT_REFUSED("resamples", permuted_mmd2(x, y, {kGaussian}, {size_t(-1)}));
  EXPECT_REFUSED("threads", mmd_test(x, y, kGaussian, {10, 0, -1}));
  EXPECT_REFUSED("one kernel", permuted_mmd2(x, y, {}));
  EXPECT_REFUSED("one labelling", labelled_mmd2(y, {}, {kGaussian}));
  EXPECT_REFUSED("has 4 entries", labelled_mmd2(y, {{1, 1, 0, 0}}, {kGaussian}));
  EXPECT_REFUSED("1 splits the rows 4 to 1",
                 labelled_mmd2(y, {{1, 1, 0, 0, 0}, {1, 1, 1, 1, 0}}, {kGaussian}));
}

void test_unit_table() {
  std::mt19937 random(5);
  const Values z = uniform(2 * 300, random);
  std::vector<bool> labels(300);
  std::fill_n(labels.begin(), 137, true);
  for (const Kernel kernel : {kGaussian, {Kernel::laplace, 0.5}, {Kernel::imq, 2}}) {
    const Values t = unit_table(rows_of(z, 2), {137, 163}, {kernel})[0];
    const double found = t[0] / (137 * 136) + t[3] / (163 * 162) - (t[1] + t[2]) / (137 * 163);
    EXPECT(std::abs(found - plain_mmd2(z, 2, labels, kernel)) < 1e-13);
  }
  EXPECT_REFUSED("add up", unit_table(rows_of(z, 2), {137, 164}, {kGaussian}));
}

void test_batches() {
  std::mt19937 random(6);
  int rejections = 0;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    Values x = uniform(83, random), y = uniform(50, random);
    std::sort(x.begin(), x.end());
    std::sort(y.begin(), y.end());
    const TestResult found = mmd_test(rows_of(x), rows_of(y), kGaussian, {99, seed, 1, 24});
    rejections += found.pvalue <= 0.1;
    if (seed % 100) continue;
    EXPECT(std::abs(found.statistic - mmd_test(rows_of(x), rows_of(y), kGaussian, {1}).statistic) < 1e-13);
    EXPECT(mmd_test(rows_of(x), rows_of(moved(y, 1, 1)), kGaussian, {99, seed, 1, 24}).pvalue == 0.01);
  }
  EXPECT(rejections > 70 && rejections < 130);
  EXPECT_REFUSED("8 batches", mmd_test(rows_of(kX), rows_of(kY), kGaussian, {99, 0, 0, 256}));
}

}  // namespace

int main() {
  test_known_values();
  test_ties();
  test_enumeration();
  test_given_labellings();
  test_random_labellings_are_uniform();
  test_seed_decides_the_result();
  test_unit_table();
  test_batches();
  test_bad_input();
  std::printf("%d checks, %d failed\n", checks, failures);
  return failures != 0;
}
