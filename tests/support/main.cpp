// The main of every GoogleTest executable. It skips a run at a vector width or on a device that the
// host lacks.
#include "support/device.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>
#include <string_view>

namespace {

constexpr int skipped = 77;  // the exit status that ctest reports as a skip

bool host_lacks(std::string_view isa) {
#if defined(__x86_64__)
  if (isa == "avx2") return !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"));
  if (isa == "avx512")
    return !(__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
             __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"));
  return false;
#else
  return isa == "avx2" || isa == "avx512";
#endif
}

}  // namespace

int main(int argc, char** argv) {
  if (const char* isa = std::getenv("COTAN_ISA"); isa && host_lacks(isa)) {
    std::cout << "Skipped: this processor lacks " << isa << '\n';
    return skipped;
  }
  try {
    cotan::set_default_device(cotan::test::test_device());
  } catch (const cotan::Error& error) {
    std::cout << "Skipped: " << error.what() << '\n';
    return skipped;
  }
  if (const char* folder = std::getenv("COTAN_TEST_CUDA_SOURCES"))
    cotan::test::collect_cuda_sources(folder);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
