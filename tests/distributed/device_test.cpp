// Debian's MPI knows nothing of CUDA, so this file adds to it what one that does would have.
#include "distributed/ranks.hpp"

#include <dlfcn.h>
#include <mpi.h>

namespace {
bool says_it_takes_cuda = false;
}

extern "C" int MPIX_Query_cuda_support() { return says_it_takes_cuda ? 1 : 0; }

extern "C" int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op,
                             MPI_Comm ranks) {
  if (!says_it_takes_cuda) return PMPI_Allreduce(from, to, count, type, op, ranks);
  const auto copy = [&](const char* name, void* target, const void* source) {
    void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
    const int status = reinterpret_cast<int (*)(void*, const void*, std::size_t, void*)>(
        dlsym(driver, name))(target, source, count * sizeof(float), nullptr);
    return status | reinterpret_cast<int (*)(void*)>(dlsym(driver, "cuStreamSynchronize"))(nullptr);
  };
  std::vector<float> staged(count);
  EXPECT_EQ(copy("cuMemcpyDtoHAsync_v2", staged.data(), from), 0);
  const int status = PMPI_Allreduce(MPI_IN_PLACE, staged.data(), count, type, op, ranks);
  EXPECT_EQ(copy("cuMemcpyHtoDAsync_v2", to, staged.data()), 0);
  return status;
}

namespace cotan::test {
namespace {

using OnDevices = Ranks;

TEST_F(OnDevices, BuffersGoThroughTheHostUnlessMpiTakesThem) {
  const Device device = world.own_device("cuda");
  EXPECT_EQ(device.index(), rank % std::ranges::count(devices(), DeviceKind::cuda, &Device::kind));
  const Array x = full({4}, rank + 1.0).to(device);
  const auto step = jit([&](Array a) {
    return world.average(grad([&](Array b) { return sum(b * world.all_reduce(b)); })(a));
  });
  EXPECT_EQ(step(x).device(), device);
  EXPECT_CLOSE(step(x), full({4}, size * (size + 1.0)));

  const auto summed = jit([&](Array a) { return world.all_reduce(a); });
  EXPECT_EQ(counted([&] { (void)summed(x); }).transfers, 2);
  says_it_takes_cuda = true;
  Array y;
  EXPECT_EQ(counted([&] { y = summed(x); }).transfers, 0);
  EXPECT_CLOSE(y, full({4}, size * (size + 1) / 2.0));
}

}  // namespace
}  // namespace cotan::test
