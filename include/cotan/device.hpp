// Where arrays live and programs run. docs/gpu.md has the rules.
#pragma once

#include <cotan/array.hpp>

namespace cotan {

namespace detail {
class Gpu;
struct DeviceAccess;
}  // namespace detail

enum class DeviceKind : std::uint8_t { cpu, cuda, opencl };

/// The CPU, or a GPU that is known to be there.
class Device {
 public:
  /// The CPU.
  Device() = default;

  [[nodiscard]] DeviceKind kind() const;
  /// Its number among the devices of its kind.
  [[nodiscard]] int index() const;
  /// What its maker calls it.
  [[nodiscard]] std::string name() const;
  friend bool operator==(Device, Device) = default;
  /// The order of `devices()`.
  friend std::strong_ordering operator<=>(Device a, Device b) {
    return std::pair(a.kind(), a.index()) <=> std::pair(b.kind(), b.index());
  }

 private:
  friend detail::DeviceAccess;

  detail::Gpu* gpu_ = nullptr;
};

/// "cpu", "cuda:0" or "opencl:1".
[[nodiscard]] std::string to_string(Device device);
std::ostream& operator<<(std::ostream& out, Device device);

[[nodiscard]] inline Device cpu() { return {}; }
/// These give an Error that says why, if there is no such device.
[[nodiscard]] Device cuda(int index = 0, Location location = Location::current());
[[nodiscard]] Device opencl(int index = 0, Location location = Location::current());
/// The device that `to_string` calls `name`. A bare "cuda" or "opencl" means the first.
[[nodiscard]] Device device_named(std::string_view name, Location location = Location::current());
/// The CPU, then each CUDA device, then each OpenCL device.
[[nodiscard]] std::vector<Device> devices();

/// Where new arrays are made. At first, the CPU.
[[nodiscard]] Device default_device();
/// For the whole process.
void set_default_device(Device device);

/// As `set_default_device`, for this thread while the object lives.
class [[nodiscard]] DefaultDevice {
 public:
  explicit DefaultDevice(Device device);
  /// The device of these arrays, unless all are scalars on the CPU. A function that makes arrays of
  /// its own to combine with its arguments starts with this.
  explicit DefaultDevice(std::span<const Array> arrays);
  explicit DefaultDevice(const Array& array) : DefaultDevice(std::span(&array, 1)) {}
  DefaultDevice(const DefaultDevice&) = delete;
  DefaultDevice& operator=(const DefaultDevice&) = delete;
  ~DefaultDevice();

 private:
  explicit DefaultDevice(std::optional<Device> device);

  std::optional<Device> outer_;
};

/// Waits until a device has done all the work that it was given. Reading an array does so too.
void synchronize(Device device, Location location = Location::current());
/// The same for every device.
void synchronize(Location location = Location::current());

/// A GPU's memory, in bytes.
struct MemoryUse {
  std::size_t in_use = 0;  // by this process's arrays and running programs
  std::size_t cached = 0;  // freed, and kept for the next array
  std::size_t total = 0;
};
/// All zeros for the CPU.
[[nodiscard]] MemoryUse memory_use(Device device);
/// Gives the cached memory back to the driver, for other libraries and processes.
void release_cached_memory(Device device, Location location = Location::current());

/// Lets f32 products on CUDA round their operands to TF32's 11 bits, for speed. It is off at first,
/// and holds for the whole process.
void set_allow_tf32(bool allows);
[[nodiscard]] bool allows_tf32();

/// As `set_allow_tf32`, for this thread while the object lives.
class [[nodiscard]] AllowTf32 {
 public:
  explicit AllowTf32(bool allows = true);
  AllowTf32(const AllowTf32&) = delete;
  AllowTf32& operator=(const AllowTf32&) = delete;
  ~AllowTf32();

 private:
  std::optional<bool> outer_;
};

}  // namespace cotan
