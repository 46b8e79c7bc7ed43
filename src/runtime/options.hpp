// How programs are compiled on this thread. Tests change it, to hold the engines against each
// other.
#pragma once

#include "compile/target.hpp"

namespace cotan::detail {

enum class EngineChoice : std::uint8_t {
  automatic,    // machine code, except for small or cold eager work
  interpreter,  // never compile
  native,       // always compile, eager ops too
};

struct EngineOptions {
  EngineChoice engine = EngineChoice::automatic;
  /// May be wider than the host's: LLVM then splits the vectors, so that any schedule runs
  /// anywhere.
  Target target = {};

  /// Differs for options that give different programs.
  [[nodiscard]] std::uint64_t key() const {
    return static_cast<std::uint64_t>(engine) << 8U | static_cast<std::uint64_t>(target.isa);
  }
};

EngineOptions current_options();

class OptionsScope {
 public:
  explicit OptionsScope(const EngineOptions& options);
  OptionsScope(const OptionsScope&) = delete;
  OptionsScope& operator=(const OptionsScope&) = delete;
  ~OptionsScope();

 private:
  EngineOptions options_;
  const EngineOptions* outer_;
};

}  // namespace cotan::detail
