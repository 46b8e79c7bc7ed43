// The compiled side of `jit` and `grad`. Their templates flatten trees and then call in here.
#pragma once

#include <cotan/array.hpp>
#include <cotan/detail/function_ref.hpp>

#include <memory>

namespace cotan {
struct Extent;
}

namespace cotan::detail {

/// All of a tree but its leaves (sizes, keys and static values), as bytes that can be compared.
using Structure = SmallVector<char, 128>;
/// Names leaf `i` for an error message, as in "argument 0.layers[1].weight".
using LeafNames = FunctionRef<std::string(std::size_t)>;

/// A leaf whose type gives some of its sizes a name.
struct NamedTensor {
  std::size_t leaf;
  const Extent* extents;
  int rank;
};
using NamedTensors = SmallVector<NamedTensor, 4>;

/// The flattened arguments of one call of a jitted function.
struct JitArguments {
  struct End {
    std::size_t leaves, structure;
  };

  const void* cpp_types = nullptr;  // an address unique to the list of converted argument types
  SmallVector<Array, 32> leaves;
  Structure structure;
  SmallVector<End, 8> ends;       // where each argument stops in `leaves` and `structure`
  SmallVector<Array*, 32> moved;  // the caller's handles in rvalue arguments; the call empties them
  NamedTensors named;
};

/// A function's result, taken apart.
struct JitResult {
  SmallVector<Array, 32> leaves;
  std::shared_ptr<const void> skeleton;  // the result with empty handles for leaves
};

/// The programs of one jitted function, by signature. Safe to use from many threads.
class JitCache {
 public:
  /// Calls the user's function on a tree like the arguments, with these leaves.
  using Trace = FunctionRef<JitResult(std::span<const Array>)>;

  explicit JitCache(Location location);

  /// Runs the program for these arguments, tracing and compiling it first if it is new.
  JitResult call(JitArguments& arguments, Trace trace, LeafNames names) const;

 private:
  class State;
  std::shared_ptr<State> state_;  // copies of a jitted function share their programs
};

struct ValueAndGrad {
  Arrays outputs;
  Arrays gradients;
};

/// Calls `f` once, and differentiates its first output in each of `primals`.
ValueAndGrad value_and_grad(std::span<const Array> primals,
                            FunctionRef<Arrays(std::span<const Array>)> f, LeafNames names,
                            Location location);

}  // namespace cotan::detail
