#include "support/device.hpp"

#include "backends/source/print_kernels.hpp"
#include "compile/pipeline.hpp"
#include "runtime/compiled_program.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace cotan::test {
namespace {

std::string source_folder;

void print_for_cuda(const detail::Graph& graph, const std::vector<detail::Symbol>& symbols,
                    const detail::GpuLowering& original) {
  detail::GpuLowering lowering = original;
  lowering.target = {true, 1024, 512, original.target.typical_sizes};
  detail::loops::Program program = detail::lower_and_fuse(graph, symbols, &lowering);
  detail::prepare_for_gpu(program, lowering.target);
  const std::string source =
      print_kernels(program, detail::cuda_dialect, lowering.target.most_parameters).source;
  std::ofstream(source_folder + '/' + std::to_string(std::hash<std::string>()(source)) + ".cu")
      << source;
}

}  // namespace

Device test_device() {
  static const char* const name = std::getenv("COTAN_TEST_DEVICE");
  static const Device device = name != nullptr ? device_named(name) : cpu();
  return device;
}

bool is_thorough() { return std::getenv("COTAN_TEST_THOROUGH") != nullptr; }

void collect_cuda_sources(std::string folder) {
  std::filesystem::create_directories(source_folder = std::move(folder));
  detail::set_gpu_observer(print_for_cuda);
}

}  // namespace cotan::test
