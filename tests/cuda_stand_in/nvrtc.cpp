// NVRTC. It compiles CUDA C++ with the host's compiler, against shim.hpp, to a shared object.
#include "image.hpp"
#include "machine.hpp"
#include "scratch_file.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <cctype>
#include <cerrno>

namespace stand_in {
namespace {

constexpr int architectures[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

struct Program {
  std::string source, name, log, cubin, ptx;
};

// Never destroyed, like the rest of the state.
auto& programs = *new std::map<Handle, Program>;

NvrtcResult violation(const char* caller, NvrtcResult result, const std::string& text) {
  enter(caller, [&] { reject(invalid_value, "%s", text.c_str()); });
  return result;
}

// The body runs outside the lock, so threads can compile at once.
template <class Body>
NvrtcResult with_program(const char* caller, Handle handle, Body body) {
  Program* program = nullptr;
  enter(caller, [&] {
    if (!programs.contains(handle)) reject(invalid_handle, "%p is not a live program", handle);
    program = &programs.at(handle);
  });
  return program != nullptr ? body(*program) : nvrtc_invalid_program;
}

// Gives the size of one of a program's results, or its bytes. Text includes its terminator.
NvrtcResult give(const char* caller, Handle handle, std::string Program::* field, std::size_t* size,
                 char* bytes) {
  return with_program(caller, handle, [&](const Program& program) {
    const std::string& result = program.*field;
    const std::size_t length = result.size() + (field != &Program::cubin);
    if (size == nullptr && bytes == nullptr)
      return violation(caller, nvrtc_invalid_input, "a pointer argument is null");
    if (size != nullptr) *size = length;
    if (bytes != nullptr) std::memcpy(bytes, result.c_str(), length);
    return nvrtc_success;
  });
}

struct Options {
  bool is_virtual = true;
  int architecture = architectures[0];
  std::string standard = "c++17";
};

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// Only options that mean the same here as on a GPU are known.
bool parse_option(std::string_view option, Options& options) {
  const std::size_t equals = option.find('=');
  if (equals == option.npos)
    return is_among(option, {"--generate-line-info", "-lineinfo", "--disable-warnings", "-w",
                             "--restrict", "-restrict", "--extra-device-vectorization",
                             "--device-as-default-execution-space", "-default-device", "--minimal",
                             "-minimal", "--no-source-include", "--no-cache", "-no-cache"});
  const std::string_view name = option.substr(0, equals), value = option.substr(equals + 1);
  if (is_among(name, {"--gpu-architecture", "-arch"})) {
    for (const int architecture : architectures) {
      const std::string number = std::to_string(architecture);
      if (value != "sm_" + number && value != "compute_" + number) continue;
      options.is_virtual = value.starts_with("compute_");
      options.architecture = architecture;
      return true;
    }
    return false;
  }
  if (is_among(name, {"--std", "-std"})) {
    if (value == "c++20") options.standard = value;  // the shim needs C++17
    return is_among(value, {"c++11", "c++14", "c++17", "c++20"});
  }
  if (is_among(name, {"--fmad", "-fmad"})) return is_among(value, {"true", "false"});
  if (is_among(name, {"--ftz", "-ftz"})) return value == "false";
  if (is_among(name, {"--prec-div", "-prec-div", "--prec-sqrt", "-prec-sqrt"}))
    return value == "true";
  return is_among(name, {"--diag-suppress", "-diag-suppress"});
}

// Takes one word, comment or other character from the front of `text`.
std::string_view take_token(std::string_view& text) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::size_t size = std::ranges::find_if_not(text, is_word) - text.begin();
  if (text.starts_with("//")) size = text.find('\n');
  if (text.starts_with("/*")) size = std::min(text.find("*/"), text.size()) + 2;
  const std::string_view token = text.substr(0, std::max<std::size_t>(size, 1));
  text.remove_prefix(token.size());
  return token;
}

struct KernelText {
  std::string name, most_threads = "1024";
  bool has_shared = false;
};

// Reads what follows `__global__`, up to the parameters.
KernelText read_heading(std::string_view text) {
  KernelText kernel;
  while (!text.empty()) {
    const std::string_view token = take_token(text);
    if (token == "(") break;
    if (token == "__launch_bounds__") {
      text.remove_prefix(text.find('(') + 1);
      kernel.most_threads = text.substr(0, text.find_first_of(",)"));
      text.remove_prefix(text.find(')') + 1);
    } else if (std::isspace(static_cast<unsigned char>(token[0])) == 0) {
      kernel.name = token;
    }
  }
  return kernel;
}

// Reads what follows `struct`.
bool starts_aligned_body(std::string_view text) {
  const std::string_view heading = text.substr(0, text.find_first_of("{;"));
  return text.substr(heading.size()).starts_with('{') &&
         (heading.find("__align__") != heading.npos || heading.find("alignas") != heading.npos);
}

// Keeps every line where it is, and appends a description of each kernel.
std::string translate(const Program& program) {
  std::string result = "#line 1 \"" + program.name + "\"\n";
  std::vector<KernelText> kernels;
  bool in_kernel = false;
  int depth = 0;
  int aligned_struct_depth = -1;
  for (std::string_view text = program.source; !text.empty();) {
    const std::string_view token = take_token(text);
    if (token == "__global__") {
      kernels.push_back(read_heading(text));
      in_kernel = true;
      depth = 0;
    }
    if (token == "{") ++depth;
    if (token == "}" && --depth == 0) in_kernel = false;
    if (token == "struct" && starts_aligned_body(text)) aligned_struct_depth = depth;
    if (token == "}" && depth == aligned_struct_depth) {
      result += " STAND_IN_CHECK_COPIES ";
      aligned_struct_depth = -1;
    }
    if (token == "__shared__" && in_kernel) {  // anywhere else, it fails to compile
      kernels.back().has_shared = true;
      result += "STAND_IN_SHARED(" + kernels.back().name + ")";
    } else {
      result += token;
    }
  }
  result += '\n';
  for (const auto& [name, most_threads, has_shared] : kernels) {
    std::string shared = "nullptr, nullptr";
    if (has_shared) {
      const std::string begin = "__start_stand_in_shared_" + name;
      const std::string end = "__stop_stand_in_shared_" + name;
      result += "extern \"C\" char " + begin + "[], " + end + "[];\n";
      shared = begin + ", " + end;
    }
    result += "STAND_IN_KERNEL(" + name + ", " + most_threads + ", " + shared + ")\n";
  }
  return result;
}

bool run_compiler(const Options& options, const ScratchFile& source, const ScratchFile& object,
                  const ScratchFile& log) {
  const std::string standard = "-std=" + options.standard;
  // clang-format off
  const char* const command[] = {
      STAND_IN_COMPILER, standard.c_str(), "-pipe", "-nostdinc", "-include", STAND_IN_SHIM,
      "-O0", "-fno-omit-frame-pointer", "-fstack-clash-protection", "-fno-stack-protector",
      "-ffp-contract=off", "-fsigned-char", "-fno-exceptions", "-fno-asynchronous-unwind-tables",
      "-fsanitize=alignment,bounds", "-Werror=return-type", "-Wno-unknown-pragmas",
      "-fPIC", "-fvisibility=hidden", "-shared", "-nostdlib", "-Wl,-Bsymbolic",
      "-x", "c++", source.path(), "-o", object.path(), "-l:libm.so.6", nullptr};
  // clang-format on
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.path(), O_WRONLY, 0);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, command[0], &actions, nullptr, const_cast<char**>(command), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return false;
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

NvrtcResult compile(const char* caller, Program& program, int count, const char* const* words) {
  if (count < 0 || (count > 0 && words == nullptr))
    return violation(caller, nvrtc_invalid_input, "the options are missing");
  program.cubin = program.ptx = {};
  Options options;
  for (int i = 0; i < count; ++i) {
    if (parse_option(words[i], options)) continue;
    program.log = std::string("unknown option or value: ") + words[i];
    return violation(caller, nvrtc_invalid_option, program.log);
  }

  const ScratchFile source(translate(program)), object, log;
  if (!run_compiler(options, source, object, log)) {
    program.log = log.read();
    if (program.log.empty())
      return violation(caller, nvrtc_internal_error, "cannot run " STAND_IN_COMPILER);
    const std::size_t start = program.log.rfind('\n', program.log.find("error")) + 1;
    return violation(caller, nvrtc_compilation,
                     program.log.substr(start, program.log.find('\n', start) - start));
  }
  program.log = {};
  const std::string code = object.read();
  program.ptx = encode({true, options.architecture, code});
  if (!options.is_virtual) program.cubin = encode({false, options.architecture, code});
  enter(caller, [] { ++machine().counts.compiles; });
  return nvrtc_success;
}

}  // namespace

NvrtcResult nvrtcVersion(int* major, int* minor) {
  const Result result = enter(__func__, [&] {
    required(major) = toolkit_version / 1000;
    required(minor) = toolkit_version % 1000 / 10;
  });
  return result == success ? nvrtc_success : nvrtc_invalid_input;
}

const char* nvrtcGetErrorString(int result) {
  switch (result) {
    case nvrtc_success: return "NVRTC_SUCCESS";
    case nvrtc_invalid_input: return "NVRTC_ERROR_INVALID_INPUT";
    case nvrtc_invalid_program: return "NVRTC_ERROR_INVALID_PROGRAM";
    case nvrtc_invalid_option: return "NVRTC_ERROR_INVALID_OPTION";
    case nvrtc_compilation: return "NVRTC_ERROR_COMPILATION";
    case nvrtc_internal_error: return "NVRTC_ERROR_INTERNAL_ERROR";
    default: return "NVRTC_ERROR unknown";
  }
}

NvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  const Result result = enter(__func__, [&] { required(count) = int(std::size(architectures)); });
  return result == success ? nvrtc_success : nvrtc_invalid_input;
}

NvrtcResult nvrtcGetSupportedArchs(int* list) {
  const Result result = enter(__func__, [&] { std::ranges::copy(architectures, &required(list)); });
  return result == success ? nvrtc_success : nvrtc_invalid_input;
}

NvrtcResult nvrtcCreateProgram(Handle* program, const char* source, const char* name, int headers,
                               const char* const*, const char* const*) {
  const Result result = enter(__func__, [&] {
    if (headers != 0) reject(invalid_value, "the stand-in takes no headers");
    required(program) = new_handle();
    programs[*program] = {&required(source), name != nullptr ? name : "default_program"};
  });
  return result == success ? nvrtc_success : nvrtc_invalid_input;
}

NvrtcResult nvrtcDestroyProgram(Handle* program) {
  const Result result = enter(__func__, [&] {
    if (programs.erase(required(program)) == 0) reject(invalid_handle, "it is not a live program");
    *program = nullptr;
  });
  return result == success ? nvrtc_success : nvrtc_invalid_program;
}

NvrtcResult nvrtcCompileProgram(Handle handle, int count, const char* const* options) {
  const char* caller = __func__;
  return with_program(caller, handle,
                      [&](Program& program) { return compile(caller, program, count, options); });
}

NvrtcResult nvrtcGetProgramLogSize(Handle program, std::size_t* size) {
  return give(__func__, program, &Program::log, size, nullptr);
}

NvrtcResult nvrtcGetProgramLog(Handle program, char* log) {
  return give(__func__, program, &Program::log, nullptr, log);
}

NvrtcResult nvrtcGetCUBINSize(Handle program, std::size_t* size) {
  return give(__func__, program, &Program::cubin, size, nullptr);
}

NvrtcResult nvrtcGetCUBIN(Handle program, char* cubin) {
  return give(__func__, program, &Program::cubin, nullptr, cubin);
}

NvrtcResult nvrtcGetPTXSize(Handle program, std::size_t* size) {
  return give(__func__, program, &Program::ptx, size, nullptr);
}

NvrtcResult nvrtcGetPTX(Handle program, char* ptx) {
  return give(__func__, program, &Program::ptx, nullptr, ptx);
}

}  // namespace stand_in
