// A program's kernels, compiled for one GPU and ready to launch.
#pragma once

#include "backends/source/print_kernels.hpp"
#include "core/gpu.hpp"
#include "loops/call_frame.hpp"

#include <deque>

namespace cotan::detail {

class GpuKernels {
 public:
  /// `program` is scheduled, and outlives this.
  GpuKernels(const loops::Program& program, Gpu& gpu);

  [[nodiscard]] bool have_checks() const { return !printed_.checks.empty(); }
  [[nodiscard]] const std::string& source() const { return printed_.source; }

  /// `operands` are those of the `launch`. It waits only for a kernel that makes tapes.
  void launch(std::size_t kernel, loops::CallFrame& frame, const loops::Bits* operands) const;
  /// Waits for the device, and if a kernel has failed a check, makes that the frame's failure.
  bool fetch_failure(loops::CallFrame& frame) const;

 private:
  using Arguments = SmallVector<KernelArgument, 32>;

  // A parameter that a kernel both reads and writes.
  struct Updated {
    std::size_t parameter;
    SizeFormula bytes;
  };
  struct Tapes {
    std::vector<Updated> updated;
    mutable std::atomic<std::size_t> heap_bytes = 0;  // enough for the last run
  };

  void queue(std::size_t kernel, std::int64_t blocks,
             std::span<const KernelArgument> arguments) const;
  void run_with_tapes(std::size_t kernel, std::int64_t blocks, Arguments& arguments,
                      loops::CallFrame& frame) const;

  const loops::Program& program_;
  Gpu& gpu_;
  PrintedKernels printed_;
  std::shared_ptr<KernelModule> module_;
  std::deque<Tapes> tapes_;  // for each kernel
};

}  // namespace cotan::detail
