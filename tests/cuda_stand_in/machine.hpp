// The state that the libraries share: devices, contexts, streams and violations.
// One lock covers it all. An exported function takes it through `enter`, and the rest assume it.
#pragma once

#include "api.hpp"
#include "control.hpp"

#include <functional>
#include <map>
#include <vector>

namespace stand_in {

/// The version of CUDA that NVRTC and cuBLAS belong to.
inline constexpr int toolkit_version = 13000;

/// Ends an exported function or a piece of queued work.
struct Failure {
  Result result;
};

struct Stream {
  struct Work {
    const char* caller;
    std::function<void()> run;
  };

  bool blocking = true;  // it takes turns with the null stream
  std::vector<Work> queue;
};

/// A device and its primary context.
struct Device {
  int index = 0;
  int architecture = 0;
  std::uint64_t used = 0, foreign = 0;
  Handle context = nullptr;  // null unless it is retained
  int retains = 0;
  Result fault = success;
  std::map<Handle, Stream> streams;
};

struct Machine {
  bool initialized = false;
  int driver_version = 0;
  std::uint64_t memory = 0;  // of each device
  std::uint64_t seed = 0;
  std::vector<Device> devices;
  Counts counts;
};

Machine& machine();

/// Runs the body of the exported function `name` under the lock.
Result enter(const char* name, const std::function<void()>& body);

/// Reports a violation and throws.
[[noreturn, gnu::format(printf, 2, 3)]] void reject(Result result, const char* format, ...);

template <class T>
T& required(T* pointer) {
  if (pointer == nullptr) reject(invalid_value, "a pointer argument is null");
  return *pointer;
}

/// No handle is given twice, so a stale one is always noticed.
Handle new_handle();

void require_initialized();
Device& device_at(int index);
Device& device_of(Handle context);
/// The calling thread's.
std::vector<Handle>& context_stack();
/// The device of the current context. It throws the context's fault, if there is one.
Device& current_device();

Stream& stream_of(Device& device, Handle stream);
/// Work waits as long as it may, so that a missing synchronisation shows.
void enqueue(Device& device, Handle stream, std::function<void()> work);
/// Runs what a stream holds, and what it must wait for. A failure becomes the device's fault.
void finish(Device& device, Handle stream);

}  // namespace stand_in
