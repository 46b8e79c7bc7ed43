#include "core/machine.hpp"

#include "core/error.hpp"

#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace cotan::detail {
namespace {

// Gives 0 for a file that is missing or says "max", both of which mean no limit.
std::int64_t read_number(const char* path, int skipped = 0) {
  std::ifstream file(path);
  std::int64_t number = 0;
  for (int i = 0; i <= skipped; ++i)
    if (!(file >> number)) return 0;
  return number;
}

}  // namespace

std::size_t usable_memory() {
  static const std::size_t bytes = [] {
    struct sysinfo info = {};
    sysinfo(&info);
    std::size_t memory = info.totalram * info.mem_unit;
    for (const char* path :
         {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
      if (const std::int64_t limit = read_number(path); limit > 0)
        memory = std::min(memory, static_cast<std::size_t>(limit));
    return memory + info.totalswap * info.mem_unit;
  }();
  return bytes;
}

int usable_cpus() {
  cpu_set_t allowed;
  std::int64_t count =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : get_nprocs();
  const auto limit_to = [&](std::int64_t quota, std::int64_t period) {
    if (quota > 0 && period > 0) count = std::min(count, (quota + period - 1) / period);
  };
  limit_to(read_number("/sys/fs/cgroup/cpu.max"), read_number("/sys/fs/cgroup/cpu.max", 1));
  limit_to(read_number("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"),
           read_number("/sys/fs/cgroup/cpu/cpu.cfs_period_us"));
  return static_cast<int>(count);
}

std::size_t second_level_cache_bytes() {
  return std::clamp(sysconf(_SC_LEVEL2_CACHE_SIZE), 256L << 10, 1L << 20);
}

Isa host_isa() {
#ifdef __x86_64__
  __builtin_cpu_init();  // this may run before main
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::baseline;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return has_avx512 ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

Isa selected_isa() {
  static const Isa isa = [] {
    const char* setting = std::getenv("COTAN_ISA");
    const std::string_view name = setting != nullptr ? setting : "";
    if (name.empty()) return host_isa();
    if (name != "baseline" && name != "avx2" && name != "avx512")
      fail("COTAN_ISA is \"{}\"; it must be baseline, avx2 or avx512", name);
    const Isa wanted = name == "avx512" ? Isa::avx512 : name == "avx2" ? Isa::avx2 : Isa::baseline;
    if (wanted > host_isa()) fail("COTAN_ISA asks for {}, which this CPU lacks", name);
    return wanted;
  }();
  return isa;
}

}  // namespace cotan::detail
