// Runs a grid with one fiber per thread (x86-64).
//
// A warp runs until all its lanes reach a block barrier, and only then does the next warp start. The order of
// warps and lanes flips from block to block, so code that lacks a barrier reads stale data in one of the two.
#include <sanitizer/common_interface_defs.h>

#include <cstdio>
#include <cstdlib>

#include "cuda_fp16.h"
#include "cuda_runtime.h"

dim3 threadIdx, blockIdx, gridDim;

// Saves the callee-saved registers on this stack, stores it in *from, and resumes the stack `to`.
extern "C" void harness_switch_stack(void** from, void* to);
asm(R"(
.text
harness_switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");

namespace harness {
namespace {

constexpr int kWarp = 32, kMostThreads = 1024, kSavedRegisters = 6;
constexpr size_t kStackBytes = 64 * 1024 + 320;  // the odd part spreads the stacks over the cache

enum class Wait { nothing, shuffle, mma, barrier, finished };

struct Fiber {
  char* stack;
  void* resume_at;
  Wait wait;
  // Operands and results of a warp-wide instruction.
  uint64_t value;
  int lane_mask;
  uint32_t a[4], b[2];
  float d[4];
};

Fiber fibers[kMostThreads];
const std::function<void()>* current_kernel;
void* scheduler;
const void* scheduler_stack;
size_t scheduler_stack_bytes;
bool reversed;

// The harness's own bookkeeping is left uninstrumented, for speed.
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

UNCHECKED void wait_for(Wait wait) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.wait = wait;
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, scheduler_stack, scheduler_stack_bytes);
  harness_switch_stack(&fiber.resume_at, scheduler);
  __sanitizer_finish_switch_fiber(fake_stack, &scheduler_stack, &scheduler_stack_bytes);
}

// A fiber lives for ever, and runs one thread of each block.
UNCHECKED void fiber_main() {
  __sanitizer_finish_switch_fiber(nullptr, &scheduler_stack, &scheduler_stack_bytes);
  for (;;) {
    (*current_kernel)();
    wait_for(Wait::finished);
  }
}

UNCHECKED void resume(unsigned thread) {
  Fiber& fiber = fibers[thread];
  if (!fiber.stack) {
    fiber.stack = static_cast<char*>(std::calloc(kStackBytes, 1));
    // As after a call: the return address lies at a multiple of 16.
    void** top = reinterpret_cast<void**>(fiber.stack + kStackBytes) - 2;
    *top = reinterpret_cast<void*>(fiber_main);
    fiber.resume_at = top - kSavedRegisters;
  }
  threadIdx.x = thread;
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, fiber.stack, kStackBytes);
  harness_switch_stack(&scheduler, fiber.resume_at);
  __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
}

UNCHECKED void shuffle(Fiber* lanes) {
  uint64_t values[kWarp];
  for (int lane = 0; lane < kWarp; ++lane) values[lane] = lanes[lane].value;
  for (int lane = 0; lane < kWarp; ++lane) lanes[lane].value = values[(lane ^ lanes[lane].lane_mask) % kWarp];
}

// Rebuilds the matrices from the fragment layouts of mma.m16n8k16 in the PTX manual, element by element.
UNCHECKED void multiply(Fiber* lanes) {
  float a[16][16], b[16][8], product[16][8] = {};
  for (int lane = 0; lane < kWarp; ++lane) {
    const int group = lane >> 2, in_group = lane % 4;
    for (int i = 0; i < 8; ++i) {
      const int row = i < 2 || (i >= 4 && i < 6) ? group : group + 8;
      a[row][in_group * 2 + (i & 1) + (i >= 4 ? 8 : 0)] =
          _cvtsh_ss(uint16_t(lanes[lane].a[i / 2] >> i % 2 * 16));
    }
    for (int i = 0; i < 4; ++i) {
      b[in_group * 2 + (i & 1) + (i >= 2 ? 8 : 0)][group] =
          _cvtsh_ss(uint16_t(lanes[lane].b[i / 2] >> i % 2 * 16));
    }
  }
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 8; ++column) product[row][column] += a[row][k] * b[k][column];
    }
  }
  for (int lane = 0; lane < kWarp; ++lane) {
    for (int i = 0; i < 4; ++i) {
      lanes[lane].d[i] +=
          product[(lane >> 2) + (i >= 2 ? 8 : 0)][lane % 4 * 2 + ((i & 1) ^ faulty_tensor_cores)];
    }
  }
}

// Returns at a block barrier or at the end of the kernel.
UNCHECKED Wait run_warp(unsigned first) {
  Fiber* lanes = fibers + first;
  for (;;) {
    for (int lane = 0; lane < kWarp; ++lane) resume(first + (reversed ? kWarp - 1 - lane : lane));
    for (int lane = 1; lane < kWarp; ++lane) {
      if (lanes[lane].wait != lanes[0].wait) fail("the lanes of a warp disagree about where to synchronise");
    }
    if (lanes[0].wait == Wait::shuffle) {
      shuffle(lanes);
    } else if (lanes[0].wait == Wait::mma) {
      multiply(lanes);
    } else {
      return lanes[0].wait;
    }
  }
}

}  // namespace

bool faulty_tensor_cores = false;

void fail(const char* message) {
  std::fprintf(stderr, "CUDA harness: %s\n", message);
  std::abort();
}

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& kernel) {
  if (threads % kWarp != 0 || threads > kMostThreads) fail("unsupported block size");
  current_kernel = &kernel;
  gridDim.x = blocks;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    reversed = !reversed;
    for (Wait reached = Wait::nothing; reached != Wait::finished;) {
      for (unsigned first = 0; first < threads; first += kWarp) {
        const Wait wait = run_warp(reversed ? threads - kWarp - first : first);
        if (first > 0 && wait != reached) fail("some warps ended while others wait at a barrier");
        reached = wait;
      }
    }
  }
}

UNCHECKED uint64_t shuffle_xor(unsigned mask, uint64_t value, int lane_mask) {
  if (mask != ~0u) fail("only whole warps can shuffle");
  Fiber& fiber = fibers[threadIdx.x];
  fiber.value = value;
  fiber.lane_mask = lane_mask;
  wait_for(Wait::shuffle);
  return fiber.value;
}

UNCHECKED void mma_m16n8k16(float (&d)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  Fiber& fiber = fibers[threadIdx.x];
  for (int i = 0; i < 4; ++i) {
    fiber.a[i] = a[i];
    fiber.d[i] = d[i];
  }
  fiber.b[0] = b0;
  fiber.b[1] = b1;
  wait_for(Wait::mma);
  for (int i = 0; i < 4; ++i) d[i] = fiber.d[i];
}

}  // namespace harness

void __syncthreads() { harness::wait_for(harness::Wait::barrier); }
