// The third step of fusion: which statements share which loops. The same rule applies at each
// depth. Elementwise chains end up sharing every loop, and row-wise chains only the outer ones.
#pragma once

#include "compile/statements.hpp"

namespace cotan::detail {

/// Statements that share a loop, or one statement that has no loop left.
struct Nest {
  std::vector<StatementId> members;  // in program order
  std::vector<Nest> inside;          // the body of the loop; empty for a product and its epilogue
};

/// The outermost nests, in an order in which they can run. Each is at most one kernel.
std::vector<Nest> fuse(const std::vector<Statement>& statements);

}  // namespace cotan::detail
