// Programs that are compiled ahead of the call, by `jit(f).compile(...)`, and run on the caller's
// own memory.
#pragma once

#include <cotan/graph.hpp>
#include <cotan/memory.hpp>

namespace cotan {
namespace detail {
class ExecutableState;
}

/// Pass it as the last argument of `compile`.
struct CompileOptions {
  detail::NamedOnly named_only = {};
  /// The most threads that a run may use. By default, `num_threads()`.
  std::optional<int> threads = {};
  /// Lets an output of `run` overlap an input, which is then copied first.
  bool allow_overlap = false;
  /// If making machine code is expected to take longer than this, the program is interpreted.
  double budget_seconds = 10;
};

/// What runs a program.
enum class Engine : std::uint8_t { native, interpreter, gpu };

/// How `try_run` ended. It is true for success.
class [[nodiscard]] Status {
 public:
  enum class Code : std::uint8_t {
    ok,
    bad_buffers,  // nothing was written
    failed,       // such as an index out of range; the outputs hold any values
  };

  Status() = default;
  Status(Code code, std::exception_ptr cause) noexcept : code_(code), cause_(std::move(cause)) {}

  explicit operator bool() const noexcept { return code_ == Code::ok; }
  [[nodiscard]] Code code() const noexcept { return code_; }
  /// What `run` would have thrown. It lives as long as this does.
  [[nodiscard]] const char* message() const noexcept;

 private:
  Code code_ = Code::ok;
  std::exception_ptr cause_;
};

/// A compiled function of flat lists: the leaves of the arguments, and of the result, in order.
/// Copies share the program, and any number of threads may run it at once.
class [[nodiscard]] Executable {
 public:
  /// Named sizes in the graph's inputs may take any values.
  explicit Executable(const Graph& graph, const CompileOptions& options = {},
                      Location location = Location::current());
  // Moving copies too, so that there is no empty state.
  Executable(const Executable&) = default;
  Executable& operator=(const Executable&) = default;

  /// Reads the inputs and writes the outputs where they lie. A null output is skipped. With one
  /// thread, a warm run allocates nothing and makes no system call.
  void run(std::span<const Input> inputs, std::span<const Output> outputs,
           Location location = Location::current()) const;
  void run(std::initializer_list<Input> inputs, std::initializer_list<Output> outputs,
           Location location = Location::current()) const {
    run(std::span(inputs), std::span(outputs), location);
  }
  /// The same, with a status in place of an exception.
  Status try_run(std::span<const Input> inputs, std::span<const Output> outputs,
                 Location location = Location::current()) const noexcept;
  Status try_run(std::initializer_list<Input> inputs, std::initializer_list<Output> outputs,
                 Location location = Location::current()) const noexcept {
    return try_run(std::span(inputs), std::span(outputs), location);
  }

  /// Runs it on arrays, and gives new ones.
  [[nodiscard]] std::vector<Array> evaluate(std::span<const Array> inputs,
                                            Location location = Location::current()) const;

  /// The type of each buffer of `run`.
  [[nodiscard]] const std::vector<Spec>& input_specs() const;
  [[nodiscard]] const std::vector<Spec>& output_specs() const;
  [[nodiscard]] Engine engine() const;
  /// The fused loop nests that it launches. Scalar code is none.
  [[nodiscard]] std::size_t kernel_count() const;
  /// The temporary memory that a run needs on each thread that calls it, tapes apart.
  [[nodiscard]] Dim workspace_bytes() const;

  /// The program as it was traced.
  [[nodiscard]] const Graph& graph() const;
  /// Its scheduled loops, as text.
  [[nodiscard]] std::string loops() const;
  /// Its machine code as text, or a GPU's source. Empty if it is interpreted.
  [[nodiscard]] std::string assembly() const;

 private:
  std::shared_ptr<const detail::ExecutableState> state_;
};

namespace detail {
/// Compiles for the device of the examples.
cotan::Executable compile_recording(const cotan::Graph& graph, std::span<const Array> examples,
                                    const CompileOptions& options, Location location);
/// An Error unless a call's static values and tree structure are those that were compiled for.
void require_compiled_structure(const Structure& given, const Structure& compiled);
}  // namespace detail

/// What `compile` returns: an Executable that is also a function of trees, as the original was.
template <class Result, class... Trees>
class [[nodiscard]] Compiled : public Executable {
 public:
  Compiled(detail::Recording<Result> recording, const CompileOptions& options, Location location)
      : Executable(
            detail::compile_recording(recording.graph, recording.arguments, options, location)),
        structure_(std::move(recording.structure)),
        skeleton_(std::move(recording.result)),
        location_(location) {}

  template <class... Arguments>
  [[nodiscard]] Result operator()(const Arguments&... arguments) const {
    static_assert(sizeof...(Arguments) == sizeof...(Trees),
                  "cotan: a compiled function takes as many arguments as compile was given");
    const detail::CallSite site(location_);
    detail::Leaves leaves;
    detail::Structure structure;
    (detail::flatten(detail::convert<Trees>(arguments, location_), {leaves, &structure}), ...);
    detail::require_compiled_structure(structure, structure_);
    std::vector<Array> outputs = evaluate(leaves, location_);
    Result result = skeleton_;
    detail::fill(outputs, result);
    return result;
  }

 private:
  detail::Structure structure_;
  Result skeleton_;
  Location location_;
};

}  // namespace cotan
