#include "backends/native.hpp"
#include "core/error.hpp"

namespace cotan::detail {

bool has_native_backend() { return false; }

std::unique_ptr<loops::Runnable> compile_native(const loops::Program& /*program*/,
                                                const Target& /*target*/) {
  fail("this build of cotan has no LLVM, so it cannot make machine code");
}

TileKernel compile_tile(const TileShape& /*shape*/, const Target& /*target*/) {
  bug("a build without LLVM was asked for a tile kernel");
}

}  // namespace cotan::detail
