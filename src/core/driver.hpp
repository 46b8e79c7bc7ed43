// The little that cotan asks of a GPU's maker. backends/gpu has one for CUDA and one for OpenCL.
//
// All work joins one queue for each device, and runs in order. Any thread may call any function,
// and a failure is an Error. Device addresses take arithmetic, but the host never reads through
// one.
#pragma once

#include "core/matrix_routine.hpp"

#include <cotan/detail/function_ref.hpp>
#include <cotan/device.hpp>

#include <memory>

namespace cotan::detail {

struct DriverTraits {
  DeviceKind kind = DeviceKind::cuda;
  int index = 0;
  std::string name;
  std::size_t memory = 0;           // in bytes
  int most_threads = 0;             // in a block
  std::size_t most_parameters = 0;  // of a kernel, at 8 bytes each
};

struct KernelArgument {
  std::uint64_t bits;  // a scalar is in the low bytes
  std::uint8_t bytes;
  bool is_pointer;
};

/// One run of a kernel, on a grid and blocks of one dimension.
struct KernelLaunch {
  std::size_t kernel;
  std::int64_t blocks;  // at least 1
  int threads;
  std::span<const KernelArgument> arguments;
  bool follows_pointers;  // it may reach memory through addresses that it loads
};

/// Compiled kernels. It may be destroyed while they are queued.
class KernelModule {
 public:
  KernelModule() = default;
  KernelModule(const KernelModule&) = delete;
  KernelModule& operator=(const KernelModule&) = delete;
  virtual ~KernelModule() = default;

  virtual void launch(const KernelLaunch& launch) = 0;
};

/// A few bytes that kernels write and the host reads, where the device allows, without a copy.
class Mailbox {
 public:
  static constexpr std::size_t size = 64;

  Mailbox() = default;
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  virtual ~Mailbox() = default;

  /// For kernels.
  [[nodiscard]] virtual void* address() const = 0;
  /// Waits for the queue first.
  virtual void read(void* to, std::size_t bytes) = 0;
  /// Sets it to zeros, as it starts. No queued kernel uses it.
  virtual void clear() = 0;
};

/// `c[n] = a[n] b[n]` for each `n` below `batch`, in f32 or f64. Strides count elements.
struct MatrixProduct {
  /// One of `row` and `column` is 1, and the other spans at least a whole column or row.
  struct Factor {
    const void* data;
    std::int64_t batch, row, column;
  };

  DType dtype;
  std::int64_t batch, rows, columns, depth;  // any may be 0
  Factor a, b;
  void* c;  // each matrix is dense and row-major
  std::int64_t c_batch;
};

/// It takes nothing of the device, not even a context, until it is first given work.
class Driver {
 public:
  explicit Driver(DriverTraits facts) : traits(std::move(facts)) {}
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  /// Aligned to 128 bytes or more, or null if there is no room. Here and below, `bytes` is not 0.
  virtual void* allocate(std::size_t bytes) = 0;
  /// No queued work uses the block.
  virtual void free(void* block) = 0;
  virtual std::unique_ptr<Mailbox> make_mailbox() = 0;

  /// These two return when they are done.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  /// The two ranges are disjoint.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void zero(void* to, std::size_t bytes) = 0;
  virtual void synchronize() = 0;
  /// Waits, and runs another library's code that is to use the device's memory.
  virtual void lend(FunctionRef<void()> action) {
    synchronize();
    action();
  }

  /// The source defines kernels named `k0`, `k1` and so on.
  virtual std::unique_ptr<KernelModule> compile(const std::string& source, std::size_t kernels) = 0;
  /// Only CUDA has it. It heeds `allows_tf32`.
  virtual void multiply(const MatrixProduct& product) = 0;
  /// Gives memory of this many bytes, which lasts as long as the work that is then queued.
  using Workspace = FunctionRef<void*(std::size_t bytes)>;
  /// Only CUDA has it. No size is 0, and it asks for at most one workspace.
  virtual void run_routine(const MatrixRoutine& routine, Workspace workspace) = 0;

  const DriverTraits traits;
};

}  // namespace cotan::detail
