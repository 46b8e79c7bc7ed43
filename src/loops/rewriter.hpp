// The base of every Loops-to-Loops pass: it rebuilds a function one instruction at a time, and a
// pass overrides what it changes. A block may be rebuilt many times, as unrolling needs.
#pragma once

#include "loops/builder.hpp"

namespace cotan::detail::loops {

class Rewriter {
 public:
  explicit Rewriter(const Function& source)
      : from(source), own_(std::in_place), to(*own_), values_(source) {}
  /// Writes into a function that another is building.
  Rewriter(const Function& source, Builder& target) : from(source), to(target), values_(source) {}
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  virtual ~Rewriter() = default;

  /// Rebuilds the whole function, with the same parameters.
  Function run();
  /// Rewrites a block's instructions in the current scope, with these values for its arguments.
  void inline_block(BlockId block, std::span<const Value> arguments = {});

 protected:
  virtual void rewrite(Id id) { copy(id); }

  /// Emits an instruction as it stands, on the new operands.
  void copy(Id id);
  /// Gives the new function each of the old one's parameters.
  void copy_parameters();

  Value& mapped(Id id) { return values_[id]; }
  Affine mapped(const Affine& index);
  Address address_of(const Instr& instr) {
    return {mapped(instr.operands[0]), mapped(from.index_of(instr))};
  }
  Values operands_of(const Instr& instr);

  const Function& from;

 private:
  std::optional<Builder> own_;

 protected:
  Builder& to;

 private:
  Value rebuilt(const Instr& instr);

  ValueTable<Value> values_;
};

}  // namespace cotan::detail::loops
