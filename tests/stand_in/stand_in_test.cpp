// The stand-in for CUDA is worth something only if it catches mistakes, so these make them.
#include "cuda_stand_in/api.hpp"
#include "cuda_stand_in/control.hpp"
#include "cuda_stand_in/erfinv.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

namespace stand_in {
namespace {

// The call returns `result`, and counts one violation, whose line holds `text`.
#define EXPECT_VIOLATION(call, result, text)                         \
  do {                                                               \
    const Counts before = counts();                                  \
    testing::internal::CaptureStderr();                              \
    const auto actual = (call);                                      \
    const std::string line = testing::internal::GetCapturedStderr(); \
    EXPECT_EQ(actual, result) << line;                               \
    EXPECT_NE(line.find(text), line.npos) << line;                   \
    EXPECT_EQ((counts() - before).violations, 1);                    \
    cotan_stand_in_clear_faults();                                   \
  } while (false)

const std::string kernels = R"(
#define FULL 0xffffffff
template <class T>
static __device__ __forceinline__ T warp_sum(T x) {
#pragma unroll
  for (int lanes = 16; lanes > 0; lanes /= 2) x += __shfl_xor_sync(FULL, x, lanes);
  return x;
}
extern "C" __global__ void __launch_bounds__(256) sum(float* x, bool waits) {
  __shared__ __align__(16) float sums[8];
  const float own = warp_sum(x[1 + blockIdx.x * blockDim.x + threadIdx.x]);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = own;
  if (waits) __syncthreads();
  if (threadIdx.x >= 32) return;
  const float all = warp_sum(threadIdx.x < 8 ? sums[threadIdx.x] : 0.0f);
  if (threadIdx.x == 0) atomicAdd(x, all);
}
extern "C" __global__ void take_turns(float* x) {
  x[1 + int(atomicAdd(x, 1.0f))] = blockIdx.x * blockDim.x + threadIdx.x;
}
extern "C" __global__ void store(float* x, int at) { x[at] = exp(0.0f) + erfinvf(0.0f); }
extern "C" __global__ void follow(float** x, int at) { x[0][at] = 1; }
extern "C" __global__ void store_shared(float* x, int at) {
  __shared__ float tile[4];
  tile[at] = 1;
  x[0] = tile[0];
}
struct __align__(16) Four { float at[4]; };
extern "C" __global__ void load_four(float* x, int at) {
  const Four four = *(const Four*)(x + at);
  x[0] = four.at[1];
}
extern "C" __global__ void store_four(float* x, int at) { *(Four*)(x + at) = Four{{1, 2, 3, 4}}; }
static __device__ void wait() { __syncthreads(); }
extern "C" __global__ void diverge(float* x, int how) {
  if (how == 0 && threadIdx.x != 5) __syncthreads();
  if (how == 1 && threadIdx.x < 32) wait();
  if (how == 1 && threadIdx.x >= 32) wait();
  if (how == 2 && threadIdx.x != 5) warp_sum(1.0);
  if (how == 3) warp_sum(1ll);
}
extern "C" __global__ void hoard(float* x) {
  __shared__ float tile[12289];
  x[0] = tile[0];
}
struct Page { char bytes[4096]; };
extern "C" __global__ void verbose(float*, Page) {}
__global__ void mangled() {}
)";

NvrtcResult compile(const std::string& source, const char* option, std::string* cubin = nullptr,
                    std::string* ptx = nullptr) {
  Handle program = nullptr;
  nvrtcCreateProgram(&program, source.c_str(), "test.cu", 0, nullptr, nullptr);
  const NvrtcResult result = nvrtcCompileProgram(program, 1, &option);
  const auto read = [&](std::string* to, auto get_size, auto get) {
    if (to == nullptr) return;
    std::size_t size = 0;
    get_size(program, &size);
    to->resize(size);
    get(program, to->data());
  };
  read(cubin, nvrtcGetCUBINSize, nvrtcGetCUBIN);
  read(ptx, nvrtcGetPTXSize, nvrtcGetPTX);
  nvrtcDestroyProgram(&program);
  return result;
}

const std::string& cubin() {
  static std::string image;
  if (image.empty()) compile(kernels, "-arch=sm_90", &image);
  return image;
}

// Makes a device's primary context current.
struct Current {
  explicit Current(int index) : device(index) {
    Handle context = nullptr;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, device);
    cuCtxPushCurrent_v2(context);
  }
  ~Current() {
    cuCtxPopCurrent_v2(nullptr);
    cuDevicePrimaryCtxRelease_v2(device);
  }

  int device;
};

float* floats(Address address) { return reinterpret_cast<float*>(address); }

class StandIn : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(cuStreamCreate(&stream, stream_non_blocking), success);
    ASSERT_EQ(cuModuleLoadData(&module, cubin().data()), success);
    ASSERT_EQ(cublasCreate_v2(&blas), blas_success);
    ASSERT_EQ(cublasSetStream_v2(blas, stream), blas_success);
  }
  void TearDown() override {
    cublasDestroy_v2(blas);
    cuStreamDestroy_v2(stream);
    cuModuleUnload(module);
    for (const auto& [address, size] : sizes) cuMemFree_v2(address);
  }

  Address allocate(std::size_t size) {
    Address address = 0;
    EXPECT_EQ(cuMemAlloc_v2(&address, size * sizeof(float)), success);
    sizes[address] = size;
    return address;
  }
  Address upload(const std::vector<float>& values) {
    const Address address = allocate(values.size());
    cuMemcpyHtoDAsync_v2(address, values.data(), values.size() * sizeof(float), stream);
    cuStreamSynchronize(stream);
    return address;
  }
  std::vector<float> download(Address address) {
    std::vector<float> values(sizes.at(address));
    cuMemcpyDtoHAsync_v2(values.data(), address, values.size() * sizeof(float), stream);
    EXPECT_EQ(cuStreamSynchronize(stream), success);
    return values;
  }

  template <class T = int>
  Result launch(const char* name, unsigned blocks, unsigned threads, Address x, T second = {}) {
    Handle kernel = nullptr;
    if (const Result result = cuModuleGetFunction(&kernel, module, name)) return result;
    void* arguments[] = {&x, &second};
    return cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, nullptr);
  }
  // A launch that is accepted, and what the next synchronisation says of it.
  Result run(const char* name, unsigned threads, Address x, int second) {
    EXPECT_EQ(launch(name, 1, threads, x, second), success);
    return cuStreamSynchronize(stream);
  }

  const Current current{0};
  Handle stream = nullptr, module = nullptr, blas = nullptr;
  std::map<Address, std::size_t> sizes;
  const float one = 1, zero = 0;
};

// Runs `holds` in a new process, where the stand-in has not yet read its environment.
void expect_in_new_process(const char* variable, const char* value, bool (*holds)()) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((setenv(variable, value, 1), std::_Exit(holds() ? 0 : 1)), testing::ExitedWithCode(0),
              "");
}

TEST(StandInAtFirst, NeedsInit) {
  expect_in_new_process("COTAN_STAND_IN_DEVICES", "3", [] {
    int count = 0;
    return cuDeviceGetCount(&count) == not_initialized && cuInit(0) == success &&
           cuDeviceGetCount(&count) == success && count == 3;
  });
}

TEST(StandInAtFirst, MayHaveNoDevice) {
  expect_in_new_process("COTAN_STAND_IN_DEVICES", "0", [] { return cuInit(0) == no_device; });
}

TEST(StandInAtFirst, MayHaveADriverOlderThanItsToolkit) {
  expect_in_new_process("COTAN_STAND_IN_DRIVER_VERSION", "12040", [] {
    const Current current(0);
    Handle module = nullptr;
    return cuModuleLoadData(&module, cubin().data()) == invalid_image;
  });
}

TEST_F(StandIn, EachThreadNeedsAContext) {
  const auto on_another_thread = [&] {
    Result result = success;
    std::thread([&] { result = cuStreamSynchronize(stream); }).join();
    return result;
  };
  EXPECT_VIOLATION(on_another_thread(), invalid_context, "no current context");
}

TEST_F(StandIn, HandlesAndMemoryBelongToOneContext) {
  const Address x = allocate(1);
  const Current other(1);
  EXPECT_VIOLATION(cuStreamSynchronize(stream), invalid_handle, "not a stream");
  EXPECT_VIOLATION(launch("store", 1, 1, x), invalid_handle, "not loaded");
  EXPECT_VIOLATION(cuMemsetD8Async(x, 0, 4, nullptr), invalid_value, "not mapped");
  EXPECT_VIOLATION(cuMemFree_v2(x), invalid_value, "another context");
  EXPECT_VIOLATION(cublasSetMathMode(blas, 0), blas_not_initialized, "another context");
}

TEST_F(StandIn, ACubinSuitsOneArchitectureAndPtxSuitsLaterOnes) {
  std::string machine_code, ptx;
  ASSERT_EQ(compile("", "--gpu-architecture=sm_80", &machine_code, &ptx), nvrtc_success);
  Handle loaded = nullptr;
  EXPECT_VIOLATION(cuModuleLoadData(&loaded, machine_code.data()), no_binary_for_gpu, "sm_80");
  ASSERT_EQ(cuModuleLoadData(&loaded, ptx.data()), success);
  cuModuleUnload(loaded);
}

TEST_F(StandIn, RejectsBadOptionsAndSource) {
  EXPECT_VIOLATION(compile("", "-arch=sm_70"), nvrtc_invalid_option, "sm_70");
  EXPECT_VIOLATION(compile("", "-O3"), nvrtc_invalid_option, "-O3");
  EXPECT_VIOLATION(compile("\nuint64_t x;", "-w"), nvrtc_compilation, "test.cu:2");
  EXPECT_VIOLATION(launch("mangled", 1, 1, 0), not_found, "extern \"C\"");
}

TEST_F(StandIn, ChecksLaunches) {
  const Address x = allocate(1);
  EXPECT_VIOLATION(launch("store", 0, 1, x), invalid_value, "a grid cannot be");
  EXPECT_VIOLATION(launch("store", 1u << 31, 1, x), invalid_value, "a grid cannot be");
  EXPECT_VIOLATION(launch("store", 1, 1025, x), invalid_value, "a block cannot be");
  EXPECT_VIOLATION(launch("sum", 1, 512, x), invalid_value, "launch bound of 256");
  EXPECT_VIOLATION(launch("hoard", 1, 1, x), invalid_value, "shared memory");
  EXPECT_VIOLATION(launch("verbose", 1, 1, x), invalid_value, "exceed 4096 bytes");
  EXPECT_VIOLATION(launch("store", 1, 1, x + 8), invalid_value, "argument 0");
  EXPECT_VIOLATION(launch("store", 1, 1, Address(&one)), invalid_value, "argument 0");
  EXPECT_EQ(run("store", 1024, x + 4, -1), success);
  EXPECT_EQ(download(x)[0], 1);
}

TEST_F(StandIn, ChecksCopiesAndFrees) {
  const Address x = allocate(4);
  float host[5] = {};
  EXPECT_VIOLATION(cuMemcpyHtoDAsync_v2(x, host, 20, stream), invalid_value, "only 16 remain");
  EXPECT_VIOLATION(cuMemcpyDtoHAsync_v2(floats(x), x, 4, stream), invalid_value, "host pointer");
  EXPECT_VIOLATION(cuMemcpyDtoDAsync_v2(x + 4, x, 8, stream), invalid_value, "overlap");
  EXPECT_VIOLATION(cuMemFree_v2(x + 4), invalid_value, "not the start");
}

TEST_F(StandIn, QueuedWorkNeedsItsMemoryAndItsModule) {
  const Address x = allocate(1);
  launch("store", 1, 1, x);
  cuModuleUnload(module);
  EXPECT_VIOLATION(cuStreamSynchronize(stream), launch_failed, "unloaded");
  cuModuleLoadData(&module, cubin().data());

  launch("store", 1, 1, x);
  cuMemFree_v2(x);
  sizes.erase(x);
  EXPECT_VIOLATION(cuStreamSynchronize(stream), illegal_address, "was freed");
}

TEST_F(StandIn, OtherProcessesCanTakeTheMemory) {
  const Counts before = counts();
  Address x = 0;
  cotan_stand_in_set_foreign_memory(0, ~0ull);
  EXPECT_EQ(cuMemAlloc_v2(&x, 1), out_of_memory);
  cotan_stand_in_set_foreign_memory(0, 0);
  allocate(1);
  EXPECT_EQ((counts() - before).allocations, 1);
  EXPECT_EQ((counts() - before).violations, 0);
}

TEST_F(StandIn, FreshMemoryIsGarbage) {
  const Address x = allocate(1);
  EXPECT_TRUE(std::isnan(download(x)[0]));
  run("store_shared", 1, x, 0);
  EXPECT_EQ(download(x)[0], 1);
  run("store_shared", 1, x, 1);
  EXPECT_TRUE(std::isnan(download(x)[0]));
}

TEST_F(StandIn, TheHostCannotReadDeviceMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const volatile float* x = floats(upload({1}));
  EXPECT_DEATH(std::_Exit(int(*x) - 1), "");
}

TEST_F(StandIn, WorkWaitsForItsOwnStream) {
  void* pinned = nullptr;
  Address mapped = 0;
  ASSERT_EQ(cuMemHostAlloc(&pinned, 4, host_device_map), success);
  ASSERT_EQ(cuMemHostGetDevicePointer_v2(&mapped, pinned, 0), success);
  launch("store", 1, 1, mapped);
  cuStreamSynchronize(nullptr);
  EXPECT_NE(*static_cast<float*>(pinned), 1);
  cuStreamSynchronize(stream);
  EXPECT_EQ(*static_cast<float*>(pinned), 1);
  cuMemFreeHost(pinned);
}

TEST_F(StandIn, AFaultIsSticky) {
  const Address x = allocate(64);
  const auto fault_and_go_on = [&] {
    EXPECT_EQ(run("store", 1, x, 64), illegal_address);
    return launch("store", 1, 1, x);
  };
  EXPECT_VIOLATION(fault_and_go_on(), illegal_address, "not the device's memory");
}

TEST_F(StandIn, CatchesBadAccesses) {
  const Address x = allocate(9);
  EXPECT_VIOLATION(run("store", 1, x, 9), illegal_address, "just outside");
  EXPECT_VIOLATION(run("store", 1, x, -1), illegal_address, "just outside");
  EXPECT_VIOLATION(run("store", 1, 0, 0), illegal_address, "not the device's memory");
  EXPECT_VIOLATION(run("store_shared", 1, x, 4), illegal_address, "overruns an array");
  EXPECT_VIOLATION(run("load_four", 1, x, 2), misaligned_address, "misaligned");
  EXPECT_VIOLATION(run("store_four", 1, x, 2), misaligned_address, "misaligned");
  EXPECT_EQ(run("store_four", 1, x, 4), success);
  EXPECT_EQ(run("load_four", 1, x, 4), success);
  EXPECT_EQ(download(x)[0], 2);
}

TEST_F(StandIn, AKernelMayFollowPointers) {
  const Address x = allocate(1), table = allocate(2);
  cuMemcpyHtoDAsync_v2(table, &x, sizeof x, stream);
  EXPECT_EQ(run("follow", 1, table, 0), success);
  EXPECT_EQ(download(x)[0], 1);
}

TEST_F(StandIn, ThreadsMustMeet) {
  EXPECT_VIOLATION(run("diverge", 64, 0, 0), launch_failed, "ends without reaching the barrier");
  EXPECT_VIOLATION(run("diverge", 64, 0, 1), launch_failed, "other than the barrier");
  EXPECT_VIOLATION(run("diverge", 64, 0, 2), launch_failed, "ends without reaching the shuffle");
  EXPECT_VIOLATION(run("diverge", 48, 0, 3), launch_failed, "a lane that takes no part");
  EXPECT_EQ(run("diverge", 64, 0, 3), success);
}

TEST_F(StandIn, AReductionNeedsItsBarrier) {
  std::vector<float> values(1 + 16 * 256);
  std::iota(values.begin(), values.end(), 0.0f);
  for (const bool waits : {true, false}) {
    const Address x = upload(values);
    launch("sum", 16, 256, x, waits);
    EXPECT_EQ(download(x)[0] == 2048 * 4097, waits);
  }
}

TEST_F(StandIn, EachThreadRunsOnceInNoOrder) {
  std::vector<float> expected(12 * 70);
  std::iota(expected.begin(), expected.end(), 0.0f);
  const Address x = upload(std::vector<float>(1 + expected.size()));
  launch("take_turns", 12, 70, x);
  std::vector<float> turns = download(x);
  turns.erase(turns.begin());
  EXPECT_NE(turns, expected);
  std::ranges::sort(turns);
  EXPECT_EQ(turns, expected);
}

TEST_F(StandIn, ProductsAreColumnMajor) {
  const Address a = upload({1, 2, 3, 4, 5, 6}), b = upload({1, 10, 100}), c = allocate(2);
  const auto product = [&](int op, int lda, int k, Address to) {
    return cublasSgemm_v2_64(blas, op, blas_plain, 2, 1, k, &one, floats(a), lda, floats(b), k,
                             &zero, floats(to), 2);
  };
  product(blas_plain, 2, 3, c);
  EXPECT_EQ(download(c), (std::vector<float>{531, 642}));
  product(blas_transposed, 3, 3, c);
  EXPECT_EQ(download(c), (std::vector<float>{321, 654}));
  EXPECT_VIOLATION(product(blas_transposed, 2, 3, c), blas_invalid_value, "leading dimension");
  EXPECT_VIOLATION(product(blas_plain, 3, 3, c), blas_invalid_value, "A needs 32 bytes");
  EXPECT_VIOLATION(product(blas_plain, 2, 3, b), blas_invalid_value, "C overlaps B");
  EXPECT_VIOLATION(cublasSetWorkspace_v2(blas, floats(a + 4), 4), blas_invalid_value, "aligned");

  const auto batched = [&](int stride_c) {
    return cublasSgemmStridedBatched_64(blas, blas_plain, blas_plain, 1, 1, 3, &one, floats(a), 1,
                                        3, floats(b), 3, 0, &zero, floats(c), 1, stride_c, 2);
  };
  batched(1);
  EXPECT_EQ(download(c), (std::vector<float>{321, 654}));
  EXPECT_VIOLATION(batched(0), blas_invalid_value, "matrices of C overlap");
}

TEST_F(StandIn, Tf32KeepsTenBits) {
  const float fine = 1 + 0x1p-10f + 0x1p-12f;
  const Address a = upload({fine}), b = upload({1}), c = allocate(1);
  for (const int mode : {blas_default_math, blas_tf32_math}) {
    cublasSetMathMode(blas, mode);
    cublasSgemm_v2_64(blas, blas_plain, blas_plain, 1, 1, 1, &one, floats(a), 1, floats(b), 1,
                      &zero, floats(c), 1);
    EXPECT_EQ(download(c)[0], mode == blas_tf32_math ? 1 + 0x1p-10f : fine);
  }
}

TEST(StandInMaths, ErfinvInvertsErf) {
  EXPECT_DOUBLE_EQ(erfinv(0.5), 0.4769362762044699);
  EXPECT_DOUBLE_EQ(erfinv(-1e-5), -8.8622692547595945e-06);
  EXPECT_DOUBLE_EQ(erfinv(1 - 0x1p-53), 5.8635847487551676);
  EXPECT_EQ(erfinv(-1), -INFINITY);
  EXPECT_TRUE(std::isnan(erfinv(1.5)));
}

}  // namespace
}  // namespace stand_in
