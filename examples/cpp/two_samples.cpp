// Tests two small samples, and then evaluates a bank of kernels under random labellings.
#include <cstdio>
#include <flashmmd/flashmmd.hpp>

int main() {
  using flashmmd::Kernel;
  const double first[] = {0, 1, 2}, second[] = {1, 3, 4, 6, 7};
  const flashmmd::Rows x(first, 3, 1), y(second, 5, 1);

  const flashmmd::TestResult result = flashmmd::mmd_test(x, y, {Kernel::gaussian, 1.0});
  std::printf("MMD^2 = %.12f, p = %.6f\n", result.statistic, result.pvalue);

  flashmmd::Options options;
  options.resamples = 3;
  options.seed = 7;
  for (const auto& values :
       flashmmd::permuted_mmd2(x, y, {{Kernel::laplace, 2.0}, {Kernel::imq, 0.5}}, options)) {
    std::printf("observed %.4f, relabelled %.4f %.4f %.4f\n", values[0], values[1], values[2], values[3]);
  }
}
