#include "backends/gpu/cuda/nvrtc.hpp"

#include "backends/gpu/cuda/api.hpp"
#include "core/error.hpp"

#include <dlfcn.h>

namespace cotan::detail {
namespace nvidia {
namespace {

// NVRTC keeps a cache on disk from 12.9 on, and starts the driver to reach it.
enum class Caching { on, off };

class Program {
 public:
  Program(const NvrtcApi& api, const std::string& source) : api_(api) {
    api.nvrtcCreateProgram(&handle_, source.c_str(), "cotan.cu", 0, nullptr, nullptr);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { api_.nvrtcDestroyProgram.unchecked(&handle_); }

  [[nodiscard]] NvrtcStatus compile(const std::vector<const char*>& options) {
    return api_.nvrtcCompileProgram.unchecked(handle_, static_cast<int>(options.size()),
                                              options.data());
  }
  [[nodiscard]] std::string cubin() const {
    return read(api_.nvrtcGetCUBINSize, api_.nvrtcGetCUBIN);
  }
  [[nodiscard]] std::string ptx() const { return read(api_.nvrtcGetPTXSize, api_.nvrtcGetPTX); }
  [[nodiscard]] std::string log() const {
    std::string text = read(api_.nvrtcGetProgramLogSize, api_.nvrtcGetProgramLog);
    while (!text.empty() && (text.back() == '\0' || text.back() == '\n')) text.pop_back();
    return text;
  }

 private:
  std::string read(const auto& get_size, const auto& get_bytes) const {
    std::size_t size = 0;
    get_size(handle_, &size);
    std::string bytes(size, '\0');
    get_bytes(handle_, bytes.data());
    return bytes;
  }

  const NvrtcApi& api_;
  ProgramHandle handle_ = nullptr;
};

class Compiler {
 public:
  explicit Compiler(Platform platform) : api_(require_from_toolkit("nvrtc", platform)) {
    api_.nvrtcVersion(&major_, &minor_);
    load_builtins();
  }

  [[nodiscard]] std::string compile(const std::string& source, int architecture, Caching caching,
                                    bool optimizes = true) const {
    const int known = nearest_known(architecture);
    const bool is_exact = known == architecture;
    const std::string target =
        fmt::format("--gpu-architecture={}_{}", is_exact ? "sm" : "compute", known);
    std::vector<const char*> options{target.c_str(),      "--std=c++17",     "--fmad=false",
                                     "--ftz=false",       "--prec-div=true", "--prec-sqrt=true",
                                     "--disable-warnings"};
    if (is_at_least(12, 4)) options.push_back("--minimal");  // parses fewer declarations
    if (is_at_least(12, 9) && caching == Caching::off) options.push_back("--no-cache");
    if (is_at_least(13, 0) && !optimizes) options.push_back("--Ofast-compile=max");

    Program program(api_, source);
    const NvrtcStatus status = program.compile(options);
    if (status == nvrtc_success) return is_exact ? program.cubin() : program.ptx();
    if (status == nvrtc_out_of_memory) api_.nvrtcCompileProgram.check(status);
    const std::string report =
        fmt::format("nvrtcCompileProgram of CUDA {}.{} failed with {}:\n{}", major_, minor_,
                    api_.nvrtcGetErrorString.unchecked(status), program.log());
    if (status == builtins_failure)
      fail("{}\nInstall {} beside {}", report, builtins(), api_.library.description());
    bug(report);
  }

 private:
  [[nodiscard]] bool is_at_least(int major, int minor) const {
    return std::pair(major_, minor_) >= std::pair(major, minor);
  }
  [[nodiscard]] std::string builtins() const {
    return fmt::format("libnvrtc-builtins.so.{}.{}", major_, minor_);
  }

  // NVRTC opens its builtins by bare name. Off the loader's path, that finds only a loaded library.
  void load_builtins() const {
    Dl_info nvrtc{};
    if (dladdr(reinterpret_cast<void*>(api_.nvrtcVersion.unchecked), &nvrtc) == 0) return;
    const std::string path = nvrtc.dli_fname;
    const std::string beside[] = {path.substr(0, path.rfind('/') + 1) + builtins()};
    const SharedLibrary stays_loaded(beside);
  }

  // The newest architecture that this NVRTC knows, up to `architecture`.
  [[nodiscard]] int nearest_known(int architecture) const {
    int count = 0;
    api_.nvrtcGetNumSupportedArchs(&count);
    std::vector<int> all(count);
    api_.nvrtcGetSupportedArchs(all.data());
    int nearest = 0;
    for (const int known : all)
      if (known <= architecture && known > nearest) nearest = known;
    if (architecture < 60)  // which has no atomic sum of f64
      fail("cotan needs a device of sm_60 or later, and this one is sm_{}", architecture);
    if (nearest == 0)
      fail(
          "the NVRTC of CUDA {}.{} cannot compile for a device as old as sm_{}. The toolkit of "
          "CUDA 12 can",
          major_, minor_, architecture);
    return nearest;
  }

  NvrtcApi api_;
  int major_ = 0;
  int minor_ = 0;
};

}  // namespace

std::string compile_image(const std::string& source, Platform platform) {
  return Compiler(platform).compile(source, platform.architecture, Caching::on);
}

}  // namespace nvidia

bool has_nvrtc() {
  return nvidia::find_in_toolkit("nvrtc", {nvidia::newest_release, 80}).is_loaded();
}

std::string compile_cuda(const std::string& source, int architecture, bool optimizes) {
  return nvidia::Compiler({nvidia::newest_release, architecture})
      .compile(source, architecture, nvidia::Caching::off, optimizes);
}

}  // namespace cotan::detail
