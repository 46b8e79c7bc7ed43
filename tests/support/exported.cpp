#include "support/exported.hpp"

#include <cotan/detail/bytes.hpp>
#include <cotan/io.hpp>

#include <fmt/ranges.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

namespace cotan::test {
namespace {

namespace fs = std::filesystem;

fs::path scratch(std::string_view name) {
  static const struct Folder {
    fs::path path = fs::temp_directory_path() / fmt::format("cotan-exported-{}", getpid());
    Folder() { fs::create_directories(path); }
    ~Folder() { fs::remove_all(path); }
  } folder;
  return folder.path / name;
}

void write_scratch(std::string_view name, std::string_view bytes) {
  fs::remove(scratch(name));
  std::ofstream(scratch(name), std::ios::binary) << bytes;
}

std::string shell_output(const std::string& command) {
  FILE* const pipe =
      popen(fmt::format("cd '{}' && {}", scratch("").native(), command).c_str(), "r");
  if (pipe == nullptr) throw std::runtime_error("cannot start " + command);
  std::string output;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  if (pclose(pipe) != 0) throw std::runtime_error(command + " failed");
  return output;
}

std::size_t bytes_in(const Spec& spec) { return itemsize(spec.dtype) * spec.shape.count().value(); }

// Each buffer is a block of its own, and the workspace is out of alignment and grows as tapes need.
constexpr std::string_view main_form = R"(
#include "exported.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(void) {{
  static const size_t sizes[] = {{{}}};
  size_t inputs = {}, count = sizeof sizes / sizeof *sizes;
  void* at[sizeof sizes / sizeof *sizes];
  FILE* const file = fopen("inputs", "rb");
  for (size_t i = 0; i < count; ++i) {{
    at[i] = memset(calloc(sizes[i] + 1, 1), 0xff, sizes[i]);
    if (i < inputs && fread(at[i], 1, sizes[i], file) != sizes[i]) return 1;
  }}
  int status = COTAN_NO_ROOM;
  for (size_t bytes = exported_workspace_bytes(); status == COTAN_NO_ROOM; bytes = 2 * bytes + 1) {{
    char* const workspace = memset(malloc(bytes + 1), 0xff, bytes + 1);
    status = exported_run({}, workspace + 1, bytes);
    free(workspace);
  }}
  for (size_t i = inputs; i < count && status == COTAN_OK; ++i) fwrite(at[i], 1, sizes[i], stdout);
  return putchar(status) == EOF;
}}
)";

template <std::size_t compiler>
Arrays run_as_c(const Graph& graph, const Arrays& inputs) {
  std::vector<std::size_t> sizes;
  std::string bytes;
  for (const Array& input : inputs) {
    std::vector<std::byte> staging;
    const detail::ArrayBytes source(input);
    const auto own = source.from(0, staging);
    bytes.append(reinterpret_cast<const char*>(own.data()), sizes.emplace_back(own.size()));
  }
  for (const Graph::Value& output : graph.outputs()) sizes.push_back(bytes_in(output.spec()));
  std::vector<std::string> buffers;
  for (std::size_t i = 0; i < sizes.size(); ++i) buffers.push_back(fmt::format("at[{}]", i));
  write_scratch("inputs", bytes);
  bytes = c_compilers[compiler].output_of(
      to_c(graph, "exported"),
      fmt::format(main_form, fmt::join(sizes, ", "), inputs.size(), fmt::join(buffers, ", ")));
  if (bytes.back() != 0) throw Error("exported C gave a status other than COTAN_OK");

  Arrays outputs;
  auto next = std::as_bytes(std::span(bytes)).begin();
  for (const Graph::Value& output : graph.outputs())
    outputs.push_back(detail::array_from_bytes(
        {output.spec().dtype, output.spec().shape}, [&](std::span<std::byte> piece) {
          next = std::ranges::copy_n(next, std::ssize(piece), piece.begin()).in;
        }));
  return outputs;
}

/// run_on_xla.py, which stays up because JAX takes a second to start.
class XlaProcess {
 public:
  explicit XlaProcess(const char* python) {
    const std::string folder = scratch("");
    int ends[2] = {};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
      throw std::runtime_error("no socket pair");
    child_ = fork();
    if (child_ == 0) {
      dup2(ends[1], STDIN_FILENO);
      dup2(ends[1], STDOUT_FILENO);
      execlp(python, python, COTAN_SOURCE_DIR "/tests/support/run_on_xla.py", folder.c_str(),
             nullptr);
      _exit(1);
    }
    close(ends[1]);
    end_ = ends[0];
    is_up = answer() == "ready";
  }
  XlaProcess(const XlaProcess&) = delete;
  XlaProcess& operator=(const XlaProcess&) = delete;
  ~XlaProcess() {
    close(end_);
    waitpid(child_, nullptr, 0);
  }

  void run() const {
    send(end_, "\n", 1, MSG_NOSIGNAL);
    if (const std::string line = answer(); line != "done") throw std::runtime_error("XLA: " + line);
  }

  bool is_up = false;

 private:
  [[nodiscard]] std::string answer() const {
    std::string line;
    for (char c = 0; read(end_, &c, 1) == 1 && c != '\n';) line += c;
    return line;
  }

  pid_t child_ = 0;
  int end_ = -1;
};

const XlaProcess& xla() {
  const char* const python = std::getenv("COTAN_TEST_PYTHON");
  static const XlaProcess process(python != nullptr ? python : "python3");
  return process;
}

Arrays run_on_xla(const Graph& graph, const Arrays& inputs) {
  write_scratch("module.mlir", to_stablehlo(graph, {.returns_ok = true}));
  io::save(scratch("inputs.npz"), inputs);
  xla().run();
  const auto named = io::load_all(scratch("outputs.npz"));
  Arrays outputs;
  for (std::size_t i = 0; i < named.size(); ++i)
    outputs.push_back(named.at(fmt::format("arr_{}", i)));
  if (!outputs.back().item<bool>()) throw Error("StableHLO's last result was false");
  outputs.pop_back();
  return outputs;
}

Arrays run_reloaded(const Graph& graph, const Arrays& inputs) {
  const std::string bytes = serialize(graph);
  const Graph loaded = deserialize(bytes);
  EXPECT_TRUE(serialize(loaded) == bytes);
  return loaded.evaluate(inputs);
}

constexpr auto on_host = detail::EngineChoice::interpreter;

}  // namespace

constinit const Mode saved_and_loaded{"saved and loaded", on_host, true, run_reloaded};
constinit const Mode on_xla{"XLA", on_host, true, run_on_xla};

constinit const CCompiler c_compilers[] = {
    {"gcc", "", {"C, under gcc", on_host, true, run_as_c<0>}},
    {"clang-19", "", {"C, under clang", on_host, true, run_as_c<1>}},
    {"aarch64-linux-gnu-gcc -static",
     "qemu-aarch64",
     {"C, on AArch64", on_host, true, run_as_c<2>}}};

bool CCompiler::is_installed() const {
  const std::string runs = *emulator == 0 ? "true" : emulator;
  return !shell_output(
              fmt::format("({} --version && {} --version) >/dev/null 2>&1 && echo yes; true",
                          command, runs))
              .empty();
}

std::string CCompiler::output_of(const CFiles& files, const std::string& main) const {
  write_scratch("exported.h", files.header);
  write_scratch("exported.c", files.source);
  write_scratch("main.c", main);
  return shell_output(
      fmt::format("{} -std=c99 -Wall -Wextra -Wpedantic -Werror -O{} exported.c main.c -lm -o "
                  "program && {} ./program",
                  command, is_thorough() ? 2 : 0, emulator));
}

bool has_xla() { return xla().is_up; }

}  // namespace cotan::test
