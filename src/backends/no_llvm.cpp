#include "backends/native.hpp"
#include "core/error.hpp"

namespace cotan::detail {

bool has_native_backend() { return false; }

std::unique_ptr<loops::Runnable> compile_native(const loops::Program& /*program*/,
                                                const Target& /*target*/) {
  fail("this build of cotan has no LLVM, so it cannot make machine code");
}

}  // namespace cotan::detail
