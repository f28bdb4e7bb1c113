#include <cstdio>
#include <stdexcept>

#include "cuda/launch.cuh"

namespace flashmmd::cuda {
namespace {

cudaStream_t as_stream(void* stream) { return static_cast<cudaStream_t>(stream); }

// For destructors, which cannot throw. An error that matters is sticky, so the next checked call reports it.
bool succeeded(cudaError_t status) {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
  return status == cudaSuccess;
}

template <class Release>
void release_on(int device, Release release) {
  int previous = device;
  if (!succeeded(cudaGetDevice(&previous)) || !succeeded(cudaSetDevice(device))) return;
  succeeded(release());
  if (previous != device) succeeded(cudaSetDevice(previous));
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (succeeded(status)) return;
  throw DeviceError(std::string("CUDA could not ") + action + ": " + cudaGetErrorString(status) + ".");
}

Availability availability() {
  constexpr int kMajor = CUDART_VERSION / 1000;
  int devices = 0, driver = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (succeeded(status) || status == cudaErrorNoDevice)
    return {devices, devices > 0 ? "" : "no GPU was found", false};
  if (succeeded(cudaDriverGetVersion(&driver)) && driver == 0)
    return {0, "no NVIDIA driver is installed", false};
  if (driver / 1000 >= kMajor) return {0, cudaGetErrorString(status), true};
  return {0,
          "the NVIDIA driver supports CUDA " + std::to_string(driver / 1000) +
              ", but this build needs CUDA " + std::to_string(kMajor) +
              (kMajor == 12   ? " (driver 525)"
               : kMajor == 13 ? " (driver 580)"
                              : ""),
          true};
}

DeviceFacts device_facts(int device) {
  cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, device), "read a device's properties");
  return {properties.name, 10 * properties.major + properties.minor, properties.multiProcessorCount};
}

DeviceScope::DeviceScope(int device) : device_(device) {
  check(cudaGetDevice(&previous_), "read the current device");
  check(cudaSetDevice(device), "select the device");
}

DeviceScope::~DeviceScope() {
  if (previous_ != device_) succeeded(cudaSetDevice(previous_));
}

Session::Session(int device, Monitor monitor) : device_(device), monitor_(std::move(monitor)) {
  const DeviceScope scope(device);
  cudaStream_t stream;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  stream_ = stream;
}

Session::~Session() {
  release_on(device_, [&] { return cudaStreamDestroy(as_stream(stream_)); });
}

void Session::synchronise() const { check(cudaStreamSynchronize(as_stream(stream_)), "finish its work"); }

void Session::report(double done) const {
  synchronise();
  if (monitor_) monitor_(done);
}

void Session::upload(void* to, const void* from, size_t bytes) const {
  if (bytes == 0) return;
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, as_stream(stream_)), "copy to the device");
  synchronise();
}

void Session::download(void* to, const void* from, size_t bytes) const {
  if (bytes == 0) return;
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, as_stream(stream_)), "copy from the device");
  synchronise();
}

void Session::zero(void* memory, size_t bytes) const {
  if (bytes > 0) check(cudaMemsetAsync(memory, 0, bytes, as_stream(stream_)), "clear memory");
}

DeviceMemory::DeviceMemory(const Session& session, size_t bytes) : device_(session.device()), bytes_(bytes) {
  if (bytes == 0) return;
  const cudaError_t status = cudaMalloc(&data_, bytes);
  if (status != cudaErrorMemoryAllocation) {
    check(status, "allocate memory");
    return;
  }
  succeeded(status);
  size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "allocate memory");
  char message[256];
  std::snprintf(message, sizeof(message),
                "cuda:%d is out of memory: %.1f MB more are needed and %.1f MB of %.0f MB are free. Release "
                "other programs' memory, use fewer rows, or pass device='cpu'.",
                device_, double(bytes) / 1e6, double(free) / 1e6, double(total) / 1e6);
  throw DeviceError(message);
}

// cudaFree waits for the kernels that may still use the memory.
DeviceMemory::~DeviceMemory() {
  if (data_) release_on(device_, [&] { return cudaFree(data_); });
}

}  // namespace flashmmd::cuda
