#include "machine.hpp"

#include "memory.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>

namespace stand_in {
namespace {

constexpr std::size_t longest_queue = 1024;

std::mutex lock;
const char* caller = "";

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr && *text != '\0' ? std::strtoull(text, nullptr, 10) : otherwise;
}

Machine* make_machine() {
  auto* made =
      new Machine{.driver_version = int(setting("COTAN_STAND_IN_DRIVER_VERSION", toolkit_version)),
                  .memory = setting("COTAN_STAND_IN_MEMORY", 1 << 30),
                  .seed = setting("COTAN_STAND_IN_SEED", 1)};
  const int count = int(setting("COTAN_STAND_IN_DEVICES", 2));
  for (int i = 0; i < count; ++i)
    made->devices.push_back({.index = i, .architecture = i % 2 == 0 ? 90 : 80});
  return made;
}

void drain(Device& device, Stream& stream) {
  const char* outer = caller;
  for (const Stream::Work& work : std::exchange(stream.queue, {})) {
    if (device.fault != success) break;
    caller = work.caller;
    try {
      work.run();
    } catch (const Failure& failure) {
      device.fault = failure.result;
    }
  }
  close_memory();
  caller = outer;
}

void drain_predecessors(Device& device, Handle stream) {
  if (!stream_of(device, stream).blocking) return;
  for (auto& [handle, other] : device.streams)
    if (other.blocking && (handle == nullptr) != (stream == nullptr)) drain(device, other);
}

}  // namespace

// Never destroyed, since static destructors may still call the driver.
Machine& machine() {
  static Machine* const instance = make_machine();
  return *instance;
}

Result enter(const char* name, const std::function<void()>& body) {
  const std::lock_guard guard(lock);
  caller = name;
  try {
    body();
    return success;
  } catch (const Failure& failure) {
    return failure.result;
  }
}

void reject(Result result, const char* format, ...) {
  char text[512];
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  std::fprintf(stderr, "CUDA stand-in: violation in %s: %s\n", caller, text);
  ++machine().counts.violations;
  throw Failure{result};
}

Handle new_handle() {
  static std::uintptr_t last = 0x5afe'0000'0000'0000;  // not an address, so following it crashes
  return reinterpret_cast<Handle>(last += 16);
}

void require_initialized() {
  if (!machine().initialized) reject(not_initialized, "cuInit has not succeeded");
}

Device& device_at(int index) {
  require_initialized();
  if (std::size_t(index) >= machine().devices.size())
    reject(invalid_device, "there is no device %d", index);
  return machine().devices[index];
}

Device& device_of(Handle context) {
  require_initialized();
  for (Device& device : machine().devices)
    if (context != nullptr && device.context == context) return device;
  reject(invalid_context, "%p is not a live context", context);
}

std::vector<Handle>& context_stack() {
  // A thread_local vector would be gone before the static destructors run.
  static auto* const stacks = new std::map<Handle, std::vector<Handle>>;
  thread_local const Handle thread = new_handle();
  return (*stacks)[thread];
}

Device& current_device() {
  require_initialized();
  if (context_stack().empty()) reject(invalid_context, "this thread has no current context");
  Device& device = device_of(context_stack().back());
  if (device.fault != success) throw Failure{device.fault};
  return device;
}

Stream& stream_of(Device& device, Handle stream) {
  const auto found = device.streams.find(stream);
  if (found == device.streams.end())
    reject(invalid_handle, "%p is not a stream of the current context", stream);
  return found->second;
}

void enqueue(Device& device, Handle stream, std::function<void()> work) {
  drain_predecessors(device, stream);
  Stream& target = stream_of(device, stream);
  if (target.queue.size() >= longest_queue) drain(device, target);
  target.queue.push_back({caller, std::move(work)});
}

void finish(Device& device, Handle stream) {
  drain_predecessors(device, stream);
  drain(device, stream_of(device, stream));
}

}  // namespace stand_in

using namespace stand_in;

void cotan_stand_in_counts(Counts* counts) {
  enter(__func__, [&] { *counts = machine().counts; });
}

std::uint64_t cotan_stand_in_memory_in_use(int device) {
  std::uint64_t used = 0;
  enter(__func__, [&] { used = machine().devices.at(device).used; });
  return used;
}

void cotan_stand_in_set_foreign_memory(int device, std::uint64_t bytes) {
  enter(__func__, [&] { machine().devices.at(device).foreign = bytes; });
}

void cotan_stand_in_clear_faults() {
  enter(__func__, [] {
    for (Device& device : machine().devices) {
      if (device.fault == success) continue;
      device.fault = success;
      for (auto& [handle, stream] : device.streams) stream.queue.clear();
    }
  });
}
