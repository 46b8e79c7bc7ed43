// Copies host code into a kernel, for one thread to run from start to end. What it launches is
// inlined, with serial loops.
#pragma once

#include "loops/rewriter.hpp"

namespace cotan::detail {

/// A kernel that is being made of host code, and the host's arguments for it.
struct Outlined {
  const std::vector<loops::Function>& kernels;
  loops::Builder& host;
  bool can_fail;  // whether any kernel has a check

  loops::Builder body = {};
  loops::Values arguments = {};
  Dim lanes = 1;  // the threads that run it
  loops::Value lane = {};
  // A driver sets a kernel's private memory aside for every thread that the device can hold.
  std::int64_t private_room = 4 << 10;

  loops::Value pass(loops::Value argument);
};

class OneThread : public loops::Rewriter {
 public:
  OneThread(const loops::Function& source, Outlined& kernel)
      : Rewriter(source, kernel.body), outlined(kernel) {}

 protected:
  void rewrite(loops::Id id) override;

  Outlined& outlined;

 private:
  loops::Value allocate(const loops::Instr& instr);
  void multiply(const loops::Instr& product);
};

}  // namespace cotan::detail
