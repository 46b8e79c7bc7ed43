// What a running Program is given, on any back end.
#pragma once

#include "core/buffer.hpp"
#include "loops/loops.hpp"

#include <atomic>
#include <exception>

namespace cotan::detail {
struct GpuStatus;
}

namespace cotan::detail::loops {

/// Generated code never throws. It records its first failed check here, and goes on safely.
struct Failure {
  std::atomic<const Check*> check = nullptr;
  std::int64_t value = 0, limit = 0;

  void record(const Check& failed, std::int64_t failed_value, std::int64_t failed_limit) {
    const Check* none_yet = nullptr;
    if (!check.compare_exchange_strong(none_yet, &failed)) return;
    value = failed_value;
    limit = failed_limit;
  }
};

struct CallFrame {
  // GCC would clear an aggregate with `rep stos`, which takes as long as a small program.
  explicit CallFrame(const std::int64_t* symbol_sizes = nullptr) : sizes(symbol_sizes) {}

  const std::int64_t* sizes;       // one for each of the Program's symbols
  void* const* buffers = nullptr;  // one for each parameter of its host function
  Failure failure;
  std::exception_ptr thrown;  // by a callee, which counts as a failure
  std::vector<Buffer> tapes;  // oldest first
  std::size_t tape_bytes = 0;
  std::vector<Buffer>* spare_tapes = nullptr;  // if set, freed tapes go there to be used again
  Gpu* gpu = nullptr;           // whose memory the buffers and tapes are, if not the host's
  GpuStatus* status = nullptr;  // on a GPU, if a kernel has checks
};

/// Runs a callee, unless the program has failed already. Gives 0 if it fails or does not run.
Bits run_callee(CallFrame* frame, const Callee* callee, const Bits* arguments) noexcept;

/// A Program in a form that runs. It may run on many threads at once.
class Runnable {
 public:
  Runnable() = default;
  Runnable(const Runnable&) = delete;
  Runnable& operator=(const Runnable&) = delete;
  virtual ~Runnable() = default;

  virtual void run(CallFrame& frame) const = 0;
  /// Its machine code or source, for people to read.
  [[nodiscard]] virtual std::string text() const { return {}; }
};

}  // namespace cotan::detail::loops
