// What stands behind a public Executable.
#pragma once

#include "runtime/compiled_program.hpp"
#include "runtime/size_solver.hpp"

#include <cotan/executable.hpp>

#include <mutex>

namespace cotan::detail {

/// How a run's buffers differ from the plain ones. Each mask has a bit for each of the first 64.
struct Usage {
  std::uint64_t skipped = 0, column_major_inputs = 0, column_major_outputs = 0;

  static bool has(std::uint64_t mask, std::size_t i) { return i < 64 && (mask >> i) % 2 == 1; }
  static std::uint64_t bit(std::size_t i) { return i < 64 ? std::uint64_t{1} << i : 0; }
  friend bool operator==(const Usage&, const Usage&) = default;
};

class ExecutableState {
 public:
  ExecutableState(cotan::Graph traced, const CompileOptions& chosen, Device device);

  /// Null once there are too many such programs. Only its first call for a usage allocates.
  [[nodiscard]] const CompiledProgram* program_for_usage(Usage usage) const;

  /// `shape_of(i)` gives the sizes of input `i`, or null if only `count_of(i)` is known.
  template <class ShapeOf, class CountOf>
  void solve(SizeValues& values, const ShapeOf& shape_of, const CountOf& count_of) const {
    for (bool has_learnt = true; has_learnt && !values.is_complete();) {
      has_learnt = false;
      for (std::size_t i = 0; i < sized_inputs.size(); ++i) {
        const SizedSpec& spec = sized_inputs[i];
        const auto* shape = shape_of(i);
        if (shape == nullptr) has_learnt |= values.learn(spec.count, count_of(i));
        for (std::size_t axis = 0;
             shape != nullptr && axis < std::min(shape->size(), spec.axes.size()); ++axis)
          has_learnt |= values.learn(spec.axes[axis], (*shape)[axis]);
      }
    }
    if (!values.is_complete()) require_sizes(values);
  }

  /// What tracing and compiling took for granted about the sizes.
  void require_conditions(const SizeValues& values) const {
    entry_checks.require(values);
    program->entry_checks.require(values);
  }

  /// "f32{rows,2}, where rows = 5".
  [[nodiscard]] std::string describe(const Spec& spec, const SizeValues& values) const;

  const cotan::Graph graph;
  const CompileOptions options;
  Gpu* const gpu;
  std::vector<Spec> inputs, outputs;
  std::vector<Symbol> symbols;
  std::vector<SizedSpec> sized_inputs, sized_outputs;
  /// The dtype and count of each input and then each output, if all are fixed and on the CPU.
  std::vector<std::pair<DType, std::int64_t>> flat_buffers;
  EntryChecks entry_checks;
  Arrays captures;  // they follow the inputs
  std::shared_ptr<const CompiledProgram> program;

 private:
  static constexpr std::size_t most_variants = 16;
  struct Variant {
    Usage usage;
    std::shared_ptr<const CompiledProgram> program;
  };

  [[nodiscard]] std::shared_ptr<const CompiledProgram> compile(const Graph& source) const;
  void require_sizes(const SizeValues& values) const;

  EngineOptions engine_options_ = current_options();
  mutable std::mutex mutex_;
  mutable Variant variants_[most_variants];
  mutable std::atomic<std::size_t> variant_count_ = 0;
};

/// Why a run on the caller's memory stopped.
enum class RunStage : std::uint8_t { checking, running };
void run_on_memory(const ExecutableState& state, std::span<const Input> inputs,
                   std::span<const Output> outputs, RunStage& stage);

}  // namespace cotan::detail
