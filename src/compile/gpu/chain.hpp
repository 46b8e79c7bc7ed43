// Parallel loops that nest perfectly, and so can be dealt out to threads as one.
#pragma once

#include "loops/rewriter.hpp"

#include <map>

namespace cotan::detail {

struct Chain {
  SmallVector<loops::Id, 4> loops = {};  // outermost first; each counts from 0
  loops::BlockId leaf = {};              // the body of the last; with no loops, the entry block
};

/// Whether running it once more, or not at all, changes nothing.
bool is_repeatable(const loops::Function& function, const loops::Instr& instr);
bool has_parallel_loops(const loops::Function& function, loops::BlockId block);

/// The longest chain that starts with this parallel loop, and in which an `accumulate` moves with
/// every counter or with none.
Chain chain_from(const loops::Function& function, loops::Id loop);

/// Whether an access moves with none of the chain's counters.
bool is_fixed_in(const loops::Function& function, const Chain& chain, const loops::Instr& access);
/// Each `accumulate` in the chain that goes to a buffer from outside it.
std::vector<loops::Id> accumulations_in(const loops::Function& function, const Chain& chain);

inline loops::Value ceil_divide(loops::Value a, loops::ValueOrNumber b) { return (a + b - 1) / b; }
loops::Value product_of(loops::Builder& out, std::span<const loops::Value> factors);
/// The index along each of `extents` of a row-major position, which is in range.
loops::Values unflatten(loops::Value position, std::span<const loops::Value> extents);

/// A Rewriter that visits chains at indices of its own choosing.
class ChainRewriter : public loops::Rewriter {
 public:
  using Rewriter::Rewriter;

 protected:
  void rewrite(loops::Id id) override;

  void copy_repeatable(loops::BlockId block);
  loops::Values extents_of(const Chain& chain);
  /// Gives the counters these values, and computes what stands between the loops.
  void enter(const Chain& chain, std::span<const loops::Value> counters);
  /// Runs `width` iterations of the innermost loop from `counters` on. The accesses in `packed`
  /// become one wide load or store each. `prepare` gets the number of each iteration first.
  void write_pack(const Chain& chain, loops::Values counters, int width,
                  std::span<const loops::Id> packed, FunctionRef<void(loops::Value)> prepare);

  /// Accesses that are to go somewhere else.
  std::map<loops::Id, loops::Address> redirected;
};

}  // namespace cotan::detail
