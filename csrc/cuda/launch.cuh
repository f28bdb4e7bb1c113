// Checked CUDA calls and kernel launches.
#pragma once

#include <cuda_runtime.h>

#include "core/portable.hpp"
#include "cuda/session.hpp"

namespace flashmmd::cuda {

constexpr int kWarpThreads = 32;
constexpr int kBlockWarps = 8;
constexpr int kBlockThreads = kBlockWarps * kWarpThreads;
constexpr unsigned kWholeWarp = 0xFFFFFFFFu;

// The type that atomicAdd takes. Sums of both signs wrap correctly in it.
using Tally = unsigned long long;

// `action` completes "CUDA could not ...".
void check(cudaError_t status, const char* action);

template <class... Parameters, class... Arguments>
void launch(const Session& session, int64_t blocks, void (*kernel)(Parameters...), Arguments... arguments) {
  if (blocks == 0) return;
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(unsigned(blocks));
  config.blockDim = dim3(kBlockThreads);
  config.stream = static_cast<cudaStream_t>(session.stream());
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

// For a kernel whose first parameter is a number of items, which it walks with for_each_item.
template <class Kernel, class... Arguments>
void launch_items(const Session& session, int64_t items, Kernel kernel, Arguments... arguments) {
  constexpr int64_t kMostBlocks = 1 << 16;
  launch(session, smaller(ceil_div(items, kBlockThreads), kMostBlocks), kernel, items, arguments...);
}

template <class Visit>
__device__ __forceinline__ void for_each_item(int64_t items, Visit visit) {
  const int64_t threads = int64_t(gridDim.x) * kBlockThreads;
  for (int64_t item = int64_t(blockIdx.x) * kBlockThreads + threadIdx.x; item < items; item += threads) {
    visit(item);
  }
}

// Calls run(first, count) on successive ranges below `total`, reporting after each. The ranges keep every
// launch short, for progress, Ctrl-C and display watchdogs.
template <class Run>
void in_short_launches(const Session& session, int64_t total, int64_t per_launch, Run run) {
  for (int64_t first = 0; first < total; first += per_launch) {
    const int64_t count = smaller(per_launch, total - first);
    run(first, count);
    session.report(double(first + count) / double(total));
  }
}

}  // namespace flashmmd::cuda
