// The host side of two pretend devices.
//
// Streams are as lazy as CUDA allows: work runs only when something waits for it. Device memory starts out as
// garbage, and is poisoned except while its own device runs, so AddressSanitizer reports any other access.
#include <sanitizer/asan_interface.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "cuda_runtime.h"

struct Stream {
  int device;
  std::vector<std::function<void()>> queue;
};

// Tests read and set these through ctypes.
extern "C" {
struct HarnessState {
  int64_t memory_limit = int64_t(1) << 32, memory_in_use = 0, bytes_downloaded = 0, launches = 0;
  int64_t calls_until_failure = -1;  // the call that finds 0 here fails
  int64_t faulty_tensor_cores = 0;
  int64_t driver_version = CUDART_VERSION;
};
__attribute__((visibility("default"))) HarnessState harness_state;
}

namespace {

constexpr int kDevices = 2;

struct Allocation {
  size_t bytes;
  int device;
};

std::mutex mutex;
std::map<const char*, Allocation> allocations;
std::set<Stream*> streams;
thread_local int current_device = 0;

void drain(Stream& stream) {
  if (stream.queue.empty()) return;
  harness::faulty_tensor_cores = harness_state.faulty_tensor_cores;
  for (const auto& [memory, allocation] : allocations) {
    if (allocation.device == stream.device) ASAN_UNPOISON_MEMORY_REGION(memory, allocation.bytes);
  }
  for (const auto& work : stream.queue) work();
  stream.queue.clear();
  for (const auto& [memory, allocation] : allocations) ASAN_POISON_MEMORY_REGION(memory, allocation.bytes);
}

bool is_on_device(const void* pointer, size_t bytes) {
  const auto* start = static_cast<const char*>(pointer);
  auto found = allocations.upper_bound(start);
  return found != allocations.begin() && (--found, start + bytes <= found->first + found->second.bytes);
}

template <class Call>
cudaError_t fallible(Call call) {
  const std::lock_guard lock(mutex);
  if (harness_state.calls_until_failure >= 0 && harness_state.calls_until_failure-- == 0) {
    return cudaErrorLaunchFailure;
  }
  return call() ? cudaSuccess : cudaErrorInvalidValue;
}

bool enqueue(cudaStream_t stream, std::function<void()> work) {
  if (!streams.count(stream) || stream->device != current_device) return false;
  stream->queue.push_back(std::move(work));
  return true;
}

}  // namespace

const char* cudaGetErrorString(cudaError_t error) {
  const char* texts[] = {"no error",         "invalid argument", "out of memory", "invalid device ordinal",
                         "injected failure", "no device",        "old driver"};
  return texts[error];
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = int(harness_state.driver_version);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (harness_state.driver_version < CUDART_VERSION) return cudaErrorInsufficientDriver;
  *count = kDevices;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  std::strcpy(properties->name, "test harness");
  properties->major = 9, properties->minor = 0, properties->multiProcessorCount = 132;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return cudaErrorInvalidDevice;
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = harness_state.memory_limit;
  *free = harness_state.memory_limit - harness_state.memory_in_use;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (int64_t(bytes) > harness_state.memory_limit - harness_state.memory_in_use)
    return cudaErrorMemoryAllocation;
  return fallible([&] {
    if (posix_memalign(memory, 256, bytes) != 0) return false;
    std::memset(*memory, 0xFF, bytes);
    ASAN_POISON_MEMORY_REGION(*memory, bytes);
    allocations[static_cast<char*>(*memory)] = {bytes, current_device};
    harness_state.memory_in_use += bytes;
    return true;
  });
}

cudaError_t cudaFree(void* memory) {
  const std::lock_guard lock(mutex);
  const auto found = allocations.find(static_cast<char*>(memory));
  if (found == allocations.end()) harness::fail("cudaFree of memory that is not allocated");
  for (Stream* stream : streams) drain(*stream);
  harness_state.memory_in_use -= found->second.bytes;
  allocations.erase(found);
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return fallible([&] { return streams.insert(*stream = new Stream{current_device, {}}).second; });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  if (!streams.erase(stream)) harness::fail("cudaStreamDestroy of an unknown stream");
  drain(*stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return fallible([&] { return streams.count(stream) && (drain(*stream), true); });
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  return fallible([&] {
    return is_on_device(memory, bytes) && enqueue(stream, [=] { std::memset(memory, value, bytes); });
  });
}

// As in CUDA, pageable host memory is read, or written, before the call returns.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return fallible([&] {
    const bool uploads = kind == cudaMemcpyHostToDevice;
    if (is_on_device(to, bytes) != uploads || is_on_device(from, bytes) == uploads) return false;
    if (uploads) {
      const std::vector<char> staged(static_cast<const char*>(from), static_cast<const char*>(from) + bytes);
      return enqueue(stream, [=] { std::memcpy(to, staged.data(), bytes); });
    }
    harness_state.bytes_downloaded += bytes;
    return enqueue(stream, [=] { std::memcpy(to, from, bytes); }) && (drain(*stream), true);
  });
}

cudaError_t harness::enqueue_launch(const cudaLaunchConfig_t& config, std::function<void()> kernel) {
  return fallible([&] {
    ++harness_state.launches;
    return config.gridDim.x > 0 &&
           enqueue(config.stream, [=] { run_grid(config.gridDim.x, config.blockDim.x, kernel); });
  });
}
