// A Graph that is ready to run on arrays.
#pragma once

#include "compile/lower.hpp"
#include "graph/placement.hpp"
#include "loops/call_frame.hpp"
#include "runtime/options.hpp"
#include "runtime/size_solver.hpp"

namespace cotan::detail {

/// Safe to run on many threads at once.
class CompiledProgram {
 public:
  /// `program` comes from `lower_and_fuse(graph)`. `EngineChoice::automatic` means machine code.
  CompiledProgram(const Graph& graph, loops::Program program, const EngineOptions& options);
  /// `program` comes from `lower_for_gpu(graph)`. Its inputs are as `place` leaves them.
  CompiledProgram(const Graph& graph, loops::Program program, Gpu& gpu, const GpuTarget& target);

  /// `sizes` has a value for each of the program's symbols. `outputs` are empty handles.
  void run(std::span<const Array> inputs, const std::int64_t* sizes,
           std::span<Array> outputs) const;
  /// The same, but an input that is its data's only handle may be taken for an output.
  void run_consuming(std::span<Array> inputs, const std::int64_t* sizes,
                     std::span<Array> outputs) const;
  /// `buffers` holds the inputs and the outputs, and has room for the host function's other
  /// parameters.
  void run_on_buffers(void** buffers, const std::int64_t* sizes) const;

  [[nodiscard]] const loops::Program& program() const { return program_; }
  [[nodiscard]] const loops::Runnable& code() const { return *code_; }
  [[nodiscard]] std::size_t kernel_count() const { return static_cast<std::size_t>(launches_); }
  [[nodiscard]] bool is_interpreted() const { return is_interpreted_; }

  /// What `program_for` took for granted about named sizes while compiling.
  EntryChecks entry_checks;

 private:
  struct Output {
    Spec spec;
    std::vector<SizeFormula> sizes;  // empty if they are all constant
  };

  using Pointers = SmallVector<void*, 96>;

  void describe_buffers(const Graph& graph);
  void run_with_workspace(loops::CallFrame& frame, void** buffers) const;
  void run_code(loops::CallFrame& frame, void** buffers) const;
  [[nodiscard]] Pointers data_of(std::span<const Array> inputs) const;
  void execute(std::span<const Array> inputs, Pointers& buffers, const std::int64_t* sizes,
               std::span<Array> outputs) const;

  loops::Program program_;
  std::unique_ptr<loops::Runnable> code_;
  std::vector<Output> outputs_;
  std::vector<SizeFormula> workspace_;
  Gpu* gpu_ = nullptr;
  std::int64_t launches_ = 0;
  bool returns_tapes_ = false;
  bool has_loops_ = false;
  bool is_interpreted_ = false;
};

/// The program for a graph, from a bounded cache that the process shares. Its symbols are those
/// of the inputs. If compiling for the CPU would take longer than the budget, it is interpreted.
std::shared_ptr<const CompiledProgram> program_for(const Graph& graph, const Placement& placement,
                                                   const EngineOptions& options = current_options(),
                                                   std::optional<double> budget_seconds = {});

loops::Program lower_for_gpu(const Graph& graph, std::vector<Symbol> symbols,
                             const GpuLowering& lowering);

/// Sees each graph that is compiled for a GPU. Tests use it to compile for other GPUs too.
using GpuObserver = void (*)(const Graph&, const std::vector<Symbol>&, const GpuLowering&);
void set_gpu_observer(GpuObserver observer);

}  // namespace cotan::detail
