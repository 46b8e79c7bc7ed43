// Holds small launches back, so that those that do not depend on each other become one. A launch
// costs the host microseconds, which is more than most small kernels take.
#pragma once

#include "compile/gpu/target.hpp"
#include "loops/builder.hpp"

#include <map>

namespace cotan::detail {

struct Launch {
  loops::Function kernel;  // scheduled
  loops::Value blocks;
  loops::Values arguments;
};

class LaunchQueue {
 public:
  /// Launches go into `host`, and their kernels into `kernels`.
  LaunchQueue(loops::Builder& host, std::vector<loops::Function>& kernels, const GpuTarget& target)
      : host_(host), kernels_(kernels), target_(target) {}

  /// Says that two of the host's buffers may be the same memory.
  void add_alias(loops::Id buffer, loops::Id other) { aliases_[buffer] = other; }

  /// These need not wait for each other, even where they write one buffer.
  void add(std::vector<Launch> launches);
  /// Emits whatever must run before other work may read and write these buffers.
  void flush_for(std::span<const loops::Value> buffers);
  void flush() { flush_levels(levels_.size()); }

 private:
  // The memory that some work uses, and whether it writes it.
  using Uses = std::map<loops::Id, bool>;
  // Launches that may run at once. Each level comes after those before it.
  struct Level {
    std::vector<Launch> launches;
    Uses uses;
  };

  [[nodiscard]] loops::Id memory_of(loops::Value buffer) const;
  [[nodiscard]] Uses uses_of(const Launch& launch) const;
  [[nodiscard]] std::size_t levels_before(const Uses& uses) const;
  void flush_levels(std::size_t count);
  void emit_together(std::span<const Launch> launches);
  void emit(Launch launch);

  loops::Builder& host_;
  std::vector<loops::Function>& kernels_;
  const GpuTarget& target_;
  std::map<loops::Id, loops::Id> aliases_;
  std::vector<Level> levels_;
  std::map<std::string, std::size_t> kernel_numbers_;
};

}  // namespace cotan::detail
