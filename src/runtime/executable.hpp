// A Graph that is ready to run on arrays.
#pragma once

#include "graph/array.hpp"
#include "loops/call_frame.hpp"
#include "runtime/options.hpp"

namespace cotan::detail {

/// Safe to run on many threads at once.
class Executable {
 public:
  /// `program` comes from `lower_and_fuse(graph)`. `Engine::automatic` means machine code.
  Executable(const Graph& graph, loops::Program program, const CompileOptions& options);

  /// `sizes` has a value for each of the program's symbols. `outputs` are empty handles.
  void run(std::span<const Array> inputs, const std::int64_t* sizes,
           std::span<Array> outputs) const;
  /// The same, but an input that is its data's only handle may be taken for an output.
  void run_consuming(std::span<Array> inputs, std::span<Array> outputs) const;

  [[nodiscard]] const loops::Program& program() const { return program_; }

 private:
  struct Output {
    Spec spec;
    std::vector<SizeFormula> sizes;  // empty if they are all constant
  };

  using Pointers = SmallVector<void*, 96>;

  static Pointers data_of(std::span<const Array> inputs);
  void execute(std::span<const Array> inputs, Pointers& buffers, const std::int64_t* sizes,
               std::span<Array> outputs) const;

  loops::Program program_;
  std::unique_ptr<loops::Runnable> code_;
  std::vector<Output> outputs_;
  std::vector<SizeFormula> workspace_;
  std::int64_t launches_;
  bool returns_tapes_ = false;
};

/// The executable for a graph with no named sizes, from a bounded cache that the process shares.
std::shared_ptr<const Executable> executable_for(const Graph& graph,
                                                 const CompileOptions& options = current_options());

}  // namespace cotan::detail
