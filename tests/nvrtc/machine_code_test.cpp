// The real NVRTC compiles the CUDA form of each kernel that the suites on a GPU have left in the
// folder COTAN_TEST_CUDA_SOURCES.
#include "backends/gpu/cuda/nvrtc.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

namespace cotan::detail {
namespace {

constexpr std::string_view kernel_start = "extern \"C\" __global__";

// The source without the kernels in `seen`, or nothing if that leaves none.
std::string with_new_kernels(const std::string& source, std::set<std::string>& seen) {
  std::size_t at = source.find(kernel_start);
  std::string kernels;
  const std::string helpers = source.substr(0, at);
  while (at != std::string::npos) {
    const std::size_t next = source.find(kernel_start, at + 1);
    const std::string kernel = source.substr(at, next - at);
    const std::size_t name = kernel.find(") k");
    if (seen.insert(kernel.substr(0, name) + kernel.substr(kernel.find('(', name))).second)
      kernels += kernel;
    at = next;
  }
  return kernels.empty() ? "" : helpers + kernels;
}

class Nvrtc : public testing::TestWithParam<int> {};

TEST_P(Nvrtc, CompilesEveryKernelOfTheTests) {
  const char* folder = std::getenv("COTAN_TEST_CUDA_SOURCES");
  if (!has_nvrtc()) GTEST_SKIP() << "the CUDA toolkit is not installed";
  if (folder == nullptr || std::filesystem::is_empty(folder))
    GTEST_SKIP() << "no suite has run on a GPU";

  std::set<std::string> seen;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    std::stringstream text;
    text << std::ifstream(file.path()).rdbuf();
    const std::string source = with_new_kernels(text.str(), seen);
    if (source.empty()) continue;
    // Optimising takes most of the time, and the source is the same for both architectures.
    const bool optimizes = GetParam() == 90 && (std::getenv("COTAN_TEST_THOROUGH") != nullptr ||
                                                std::hash<std::string>()(source) % 16 == 0);
    SCOPED_TRACE(file.path().string());
    EXPECT_NO_THROW(
        EXPECT_TRUE(compile_cuda(source, GetParam(), optimizes).starts_with("\177ELF")));
  }
  std::cout << seen.size() << " kernels\n";
}

INSTANTIATE_TEST_SUITE_P(Sm, Nvrtc, testing::Values(80, 90), testing::PrintToStringParamName());

}  // namespace
}  // namespace cotan::detail
