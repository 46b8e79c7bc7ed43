// How near a GPU's kernels come to its limits: the bandwidth of its memory, and cuBLAS.
#include "gpu_limits/suites.hpp"

#include <charconv>
#include <iostream>

namespace {

using namespace gpu_limits;

constexpr const char* usage = R"(Usage: gpu_limits [--device DEVICE] [--mib N]
  DEVICE  cuda, opencl, or one with a number, as in cuda:1 (cuda)
  N       mebibytes in each large array, of which the device must hold five (1024)
The status is 1 if a result is wrong. A missed target is only marked.
)";

struct Options {
  std::string_view device = "cuda";
  int mebibytes = full_mebibytes;
};

std::optional<Options> parse_options(int argc, char** argv) {
  Options options;
  for (int i = 1; i < argc; i += 2) {
    if (i + 1 == argc) return {};
    const std::string_view name = argv[i], value = argv[i + 1];
    const char* const end = value.data() + value.size();
    if (name == "--device" && value != "cpu") {
      options.device = value;
    } else if (name == "--mib") {
      const auto [stop, error] = std::from_chars(value.data(), end, options.mebibytes);
      if (error != std::errc() || stop != end || options.mebibytes < 1) return {};
    } else {
      return {};
    }
  }
  return options;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::optional options = parse_options(argc, argv);
  if (!options) {
    std::cerr << usage;
    return 2;
  }
  const cotan::Device device = cotan::device_named(options->device);
  cotan::set_default_device(device);
  std::cout << device << " (" << device.name() << ")\n";

  Report report;
  measure_memory_bound(options->mebibytes, report);
  if (device.kind() == cotan::DeviceKind::cuda) measure_products(options->mebibytes, report);
  report.finish();
  return report.has_wrong_results() ? 1 : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
