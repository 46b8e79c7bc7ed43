// Running a suite on a GPU. With COTAN_TEST_DEVICE=opencl:0, say, that becomes the default device,
// and the modes that would compile for the CPU run there.
#pragma once

#include <cotan/cotan.hpp>

namespace cotan::test {

/// The CPU, unless COTAN_TEST_DEVICE names another.
Device test_device();
inline bool is_on_gpu() { return test_device() != cpu(); }
/// With COTAN_TEST_THOROUGH=1, tests on a GPU also do what takes too long to compile on PoCL.
bool is_thorough();

/// From now on, each program that is compiled for a GPU is also printed for CUDA, into this folder.
void collect_cuda_sources(std::string folder);

}  // namespace cotan::test
