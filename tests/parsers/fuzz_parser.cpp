// libFuzzer's way into the parser that COTAN_TEST_PARSER names. Any bytes must give a result or an
// Error. With COTAN_TEST_SAMPLES, it first writes some valid inputs into that folder.
#include <cotan/cotan.hpp>
#include <cotan/export.hpp>
#include <cotan/io.hpp>
#include <cotan/prob.hpp>

#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <fstream>
#include <iostream>

namespace {

namespace ct = cotan;
namespace fs = std::filesystem;
using Samples = std::vector<std::string>;

const fs::path tests = COTAN_SOURCE_DIR "/tests";

std::string contents_of(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

Samples files_in(std::initializer_list<const char*> folders) {
  Samples samples;
  for (const char* folder : folders)
    for (const fs::path& path : fs::directory_iterator(tests / folder))
      samples.push_back(contents_of(path));
  return samples;
}

class FileOf {
 public:
  FileOf(std::string_view bytes, const char* extension)
      : path("/dev/shm/cotan-fuzz-" + std::to_string(getpid()) + extension) {
    std::ofstream(path, std::ios::binary) << bytes;
  }
  FileOf(const FileOf&) = delete;
  FileOf& operator=(const FileOf&) = delete;
  ~FileOf() { fs::remove(path); }

  const fs::path path;
};

void require(bool holds, const std::string& fault) {
  if (holds) return;
  std::cerr << fault << '\n';
  std::abort();
}

void allowing_errors(const std::function<void()>& action) {
  try {
    action();
  } catch (const ct::Error& error) {
    require(!std::string_view(error.what()).starts_with("cotan: internal error"), error.what());
  }
}

void load_each(const ct::io::Reader& reader) {
  for (const std::string& name : reader.names())
    allowing_errors([&] {
      const ct::Spec spec = reader.spec(name);
      const ct::Array array = reader.load(name);
      require(array.dtype() == spec.dtype && array.shape() == spec.shape, "spec and load differ");
      if (array.size() < 1000) (void)array.to_vector<double>();
    });
}

void parse_arrays(std::string_view bytes) { load_each(ct::io::Reader(FileOf(bytes, "").path)); }
void parse_json(std::string_view bytes) { load_each(ct::io::Reader(FileOf(bytes, ".json").path)); }

// The last byte chooses the options.
void parse_csv(std::string_view bytes) {
  const FileOf file(bytes, ".csv");
  const unsigned choice = bytes.empty() || bytes.back() == '\n' ? 0 : bytes.back() & 0xff;
  ct::io::CsvOptions options;
  if (choice % 4 == 1) options.separator = static_cast<char>(choice / 4);
  if (choice % 3 == 1) options.decimal = ',';
  if (choice % 5 == 1) options.header_line = choice % 7;
  if (choice % 7 == 1) options.text = {"a"};
  allowing_errors([&] { load_each(ct::io::Reader(file.path, options)); });
  if (bytes.starts_with('#')) (void)ct::prob::load_stan_csv({file.path});
}

constexpr std::size_t program_header = 20, program_checksum = 4;

std::string fields_of(const std::string& program) {
  return program.substr(program_header, program.size() - program_header - program_checksum);
}

// Only the fields vary. The length and the checksum are made to fit, as a forger would make them.
void parse_program(std::string_view fields) {
  const auto append = [](std::string& text, auto word) {
    text.append(reinterpret_cast<const char*>(&word), sizeof word);
  };
  std::string bytes = "\211cotan\r\n";
  append(bytes, std::uint32_t{1});
  append(bytes, std::uint64_t{program_header + fields.size() + program_checksum});
  bytes += fields;
  append(bytes,
         std::uint32_t(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size())));
  const std::string again = ct::serialize(ct::deserialize(bytes));
  require(ct::serialize(ct::deserialize(again)) == again, "saving it again changes it");
}

Samples programs() {
  using ct::Array;
  Samples samples{fields_of(contents_of(tests / "export/program_v1.cotan"))};
  Array (*const functions[])(Array) = {
      [](Array x) { return ct::sort(x(ct::argmax(x, 0), ct::slice(1, 3))).at(0).add(1); },
      [](Array x) { return ct::fori_loop(0, 3, [](Array i, Array y) { return y * i; }, x); },
      [](Array x) { return ct::cond(x(0, 0) > 0, ct::sin, ct::cos, ct::concatenate({x, x.T()})); },
      [](Array x) { return ct::cumsum(ct::matmul(x, ct::softmax(x)), 1) + x.shape(0); },
      [](Array x) {
        return ct::grad([](Array y) {
          return ct::sum(ct::max_pool(ct::conv(y, y, {.padding = 2}), 2));
        })(x.reshape({1, 1, 4, 4}));
      }};
  for (const auto function : functions)
    samples.push_back(
        fields_of(ct::serialize(ct::make_graph(function, ct::Spec{ct::f32, {4, 4}}))));
  samples.push_back(
      fields_of(ct::serialize(ct::make_graph(functions[3], ct::Spec{ct::f64, {"n", "n"}}))));
  return samples;
}

// Each operand gets a shape that suits its letters, unless the last byte says to spoil one.
void parse_einsum(std::string_view text) {
  if (text.empty()) return;
  const unsigned choice = text.back() & 0xff;
  text.remove_suffix(1);
  std::vector<ct::Shape> shapes(1);
  for (const char letter : text.substr(0, text.find("->"))) {
    if (letter == ',') shapes.emplace_back();
    if (std::isalpha(letter & 0xff) != 0) shapes.back().push_back(letter % 4);
    if (letter == '.' && shapes.back().size() < choice % 4) shapes.back().push_back(2);
  }
  if (choice >= 192) shapes[choice % shapes.size()].insert(0, choice % 3);
  (void)ct::make_graph([&] {
    std::vector<ct::Array> operands;
    for (const ct::Shape& shape : shapes) operands.push_back(ct::ones(shape));
    return ct::einsum(text, operands);
  });
}

struct Parser {
  std::string_view name;
  void (*parse)(std::string_view);
  Samples (*samples)();
};

constexpr Parser parsers[] = {
    {"arrays", parse_arrays, [] { return files_in({"io/files", "io/written"}); }},
    {"csv", parse_csv,
     [] {
       return Samples{"a,b,c\n1,2.5,x\nNA,-3e2,\"y,\"\"z\"\n",
                      "\xef\xbb\xbfTitle\r\n\r\na;b\r\n1.234,5;true\r\n",
                      std::string("\xff\xfe"
                                  "a\0\t\0b\0\n\0"
                                  "1\0\t\0"
                                  "2\0",
                                  16),
                      "sep=|\na|b\n1 000|$5\nTotal|3\n",
                      "# x\nlp__,a.1.1,a.2.1,b\n# Adaptation terminated\n1,2,+3,nan\n"};
     }},
    {"json", parse_json,
     [] {
       return Samples{
           R"({"n": 3, "x": [[1, 2.5], [NaN, "-Inf"]], "t": {"1": true, "2": [null, 1e400]}, "e": [[]]})"};
     }},
    {"programs", parse_program, programs},
    {"einsum", parse_einsum,
     [] { return Samples{"ij,jk->ik ", "...ab, ...bc -> ...ca\3", "ii ", "ab,bc,ce,ef,fa-> "}; }}};

const Parser* chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* const name = std::getenv("COTAN_TEST_PARSER");
  chosen = std::ranges::find(parsers, name != nullptr ? name : "", &Parser::name);
  require(chosen != std::end(parsers), "the parsers are arrays, csv, json, programs and einsum");
  if (const char* folder = std::getenv("COTAN_TEST_SAMPLES")) {
    int number = 0;
    for (const std::string& sample : chosen->samples())
      std::ofstream(fs::path(folder) / std::to_string(++number), std::ios::binary) << sample;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  allowing_errors([&] { chosen->parse({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
