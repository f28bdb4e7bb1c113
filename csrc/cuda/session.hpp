// A device, a stream on it, and its memory. No CUDA header is needed to include this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "core/monitor.hpp"

namespace flashmmd::cuda {

// A CUDA call failed, or the device's memory ran out.
struct DeviceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Availability {
  int devices;
  std::string reason;  // This says why there are none.
  bool is_wasted;      // This says that a driver is installed, but does not work with this build.
};

// A missing or outdated driver means no devices, not an error.
Availability availability();

struct DeviceFacts {
  std::string name;
  int capability;  // This is 90 for compute capability 9.0.
  int multiprocessors;
};

DeviceFacts device_facts(int device);

// Makes a device current for this thread, and puts the previous one back, as other libraries expect.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;

 private:
  int device_, previous_ = 0;
};

// Everything that takes a Session needs its device to be current, and has finished when it returns.
// A failed CUDA call throws DeviceError.
class Session {
 public:
  Session(int device, Monitor monitor);
  ~Session();
  Session(const Session&) = delete;

  int device() const { return device_; }
  void* stream() const { return stream_; }

  void synchronise() const;
  // Waits for the stream, then tells the monitor, which may throw.
  void report(double done) const;
  void upload(void* to, const void* from, size_t bytes) const;
  void download(void* to, const void* from, size_t bytes) const;
  void zero(void* memory, size_t bytes) const;

 private:
  int device_;
  Monitor monitor_;
  void* stream_ = nullptr;
};

// Uninitialised. It may outlive the session that allocated it.
class DeviceMemory {
 public:
  DeviceMemory(const Session& session, size_t bytes);
  ~DeviceMemory();
  DeviceMemory(const DeviceMemory&) = delete;

  template <class T>
  T* as() const {
    return static_cast<T*>(data_);
  }
  size_t bytes() const { return bytes_; }
  int device() const { return device_; }

 private:
  int device_;
  size_t bytes_;
  void* data_ = nullptr;
};

// Scratch space for one call.
template <class T>
class DeviceVector {
 public:
  // Zeroed, or copied from the host.
  DeviceVector(const Session& session, int64_t size, const T* from = nullptr)
      : session_(session), memory_(session, size_t(size) * sizeof(T)) {
    from ? session.upload(data(), from, memory_.bytes()) : session.zero(data(), memory_.bytes());
  }

  T* data() const { return memory_.as<T>(); }
  void download(T* to) const { session_.download(to, data(), memory_.bytes()); }

 private:
  const Session& session_;
  DeviceMemory memory_;
};

}  // namespace flashmmd::cuda
