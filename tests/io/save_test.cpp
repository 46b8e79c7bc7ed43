// What is saved comes back, is saved wholly or not at all, and is never held twice.
#include "io/scratch.hpp"
#include "support/mallocs.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <numeric>

namespace cotan::test {
namespace {

struct Format {
  const char* name;
  io::SaveOptions options = {};
};
const std::vector<Format> archives{
    {"stored.npz"}, {"packed.npz", {.compress = true}}, {"a.safetensors"}};
const std::vector<Format> formats{{"a.npy"}, archives[0], archives[1], archives[2]};

// tools/check_written_files.py makes the same arrays with NumPy.
Named every_kind(bool has_bf16) {
  const DefaultDevice on_cpu(cpu());
  const Array numbers = array({{-74, -37, 0}, {37, 74, 111}});
  Named arrays{{"scalar", scalar(0.1, f64)},
               {"empty", zeros({0, 3})},
               {"café/\"quoted\"\\", array({-0.0, inf, nan}, f32)}};
  for (const DType dtype : every_dtype) arrays.emplace(to_string(dtype), numbers.astype(dtype));
  arrays["f16"] = numbers.astype(f16);
  if (has_bf16) arrays["bf16"] = numbers.astype(bf16);
  return arrays;
}

Array counting(std::size_t count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return array(values);
}

using Saving = InScratchFolder;

// NumPy and the safetensors package have read the files in written/. The bytes of a zip file depend
// on the versions of libzip and zlib.
TEST_F(Saving, WritesWhatOthersHaveRead) {
  const char* kept = std::getenv("COTAN_TEST_WRITTEN_FILES");
  const fs::path into = kept != nullptr ? kept : folder;
  const fs::path checked = kept != nullptr ? kept : io_folder / "written";
  const std::map<std::string, std::string> metadata{{"format", "pt"}, {"note", "a \"café\"\n"}};
  io::save(into / "one.npy", every_kind(false).at("f32"));
  io::save(into / "all.safetensors", every_kind(true), {.metadata = metadata});
  io::save(into / "stored.npz", every_kind(false));
  io::save(into / "compressed.npz", every_kind(false), {.compress = true});
  io::save(into / "nothing.npz", Named());
  io::save(into / "nothing.safetensors", Named());

  for (const char* name : {"one.npy", "all.safetensors", "nothing.npz", "nothing.safetensors"})
    EXPECT_EQ(contents_of(into / name), contents_of(checked / name)) << name;
  for (const fs::path& place : {into, checked}) {
    expect_same(io::load_all(place / "stored.npz"), every_kind(false));
    expect_same(io::load_all(place / "compressed.npz"), every_kind(false));
  }
  expect_same(io::load_all(into / "all.safetensors"), every_kind(true));
  EXPECT_EQ(io::Reader(into / "all.safetensors").metadata(), metadata);
  EXPECT_TRUE(io::load_all(into / "nothing.npz").empty());
  EXPECT_TRUE(io::load_all(into / "nothing.safetensors").empty());
  EXPECT_LT(fs::file_size(into / "compressed.npz"), fs::file_size(into / "stored.npz"));
}

TEST_F(Saving, OneArrayInAnyFormat) {
  Named arrays = every_kind(false);
  arrays["most axes"] = ones(std::vector<int>(32, 1));
  arrays["weak"] = 0.5;
  for (const auto& [name, options] : formats)
    for (const auto& [kind, array] : arrays) {
      io::save(folder / name, array, options);
      expect_same(io::load_all(folder / name), {{"arr_0", array.astype(array.dtype())}});
    }
  EXPECT_EQ(count_files(), std::ssize(formats));
}

struct Layer {
  Array weight;
  std::optional<Array> bias;
};
struct Model {
  std::vector<Layer> layers;
  std::map<int, std::pair<Array, Key>> extra;
  Static<int> stride;
};

TEST_F(Saving, ATreeUnderThePathsOfItsArrays) {
  const Array a = ones({2}), b = zeros({3}), c = eye(2);
  const Key key = random::key(1);
  io::save(folder / "a.safetensors", Model{{{a, b}, {c, {}}}, {{-7, {a, key}}}, 2});
  expect_same(io::load_all(folder / "a.safetensors"), {{"layers.0.weight", a},
                                                       {"layers.0.bias", b},
                                                       {"layers.1.weight", c},
                                                       {"extra.-7.0", a},
                                                       {"extra.-7.1.words", key.words}});
}

TEST_F(Saving, NamesAreOnlyText) {
  Named arrays;
  for (const char* name :
       {"", "/", "../up", "/root", "a/", "x.npy", "x", "'\"\\", "a\nb", "{}", "日本"})
    arrays[name] = scalar(arrays.size());
  for (const auto& [name, options] : archives) {
    io::save(folder / name, arrays, options);
    expect_same(io::load_all(folder / name), arrays);
  }
  EXPECT_EQ(count_files(), std::ssize(archives));

  const Named latin{{"caf\xe9", scalar(1)}}, with_nul{{std::string("a\0b", 3), scalar(1)}};
  io::save(folder / "a.npz", latin);
  expect_same(io::load_all(folder / "a.npz"), latin);
  EXPECT_ERROR(io::save(folder / "a.safetensors", latin), R"(UTF-8, and "caf\xe9" is not)");
  io::save(folder / "a.safetensors", with_nul);
  expect_same(io::load_all(folder / "a.safetensors"), with_nul);
  EXPECT_ERROR(io::save(folder / "a.npz", with_nul), "has no NUL");
  EXPECT_ERROR(io::save(folder / "a.npz", {{std::string(65532, 'x'), 1}}), "at most 65531 bytes");
  EXPECT_ERROR(io::save(folder / "a.safetensors", {{"__metadata__", 1}}), "reserves the name");
}

TEST_F(Saving, MoreMembersThanPlainZipCounts) {
  Named arrays;
  for (int i = 0; i < 65'540; ++i) arrays[std::to_string(i)] = i;
  io::save(folder / "a.npz", arrays);
  const io::Reader reader(folder / "a.npz");
  EXPECT_EQ(reader.names().size(), arrays.size());
  EXPECT_EQ(reader.load("9999").item<int>(), 9999);  // the last
}

TEST_F(Saving, WhatCannotBeSavedLeavesNoFile) {
  const Array x = ones({2});
  EXPECT_ERROR(io::save(folder / "a.npy", x.astype(bf16)), "NumPy has no bf16");
  EXPECT_ERROR(io::save(folder / "a.npz", {{"a", x}, {"b", x.astype(bf16)}}), "\"b\" is bf16{2}");
  EXPECT_ERROR(io::save(folder / "a.bin", x), "must end in .npy, .npz or .safetensors");
  EXPECT_ERROR(io::save(folder / "a.npy", {{"a", x}}), "holds one array, with no name");
  EXPECT_ERROR(io::save(folder / "a.npy", x, {.compress = true}), "only a .npz file");
  EXPECT_ERROR(io::save(folder / "a.npz", x, {.metadata = {{"a", "b"}}}), "only a .safetensors");
  EXPECT_ERROR(io::save(folder / "a.npz", {{"a", x}, {"a", x}}), "two arrays are named \"a\"");
  EXPECT_ERROR(io::save(folder / "a.npz", {{"a", Array()}}), "the Array \"a\" is empty");
  EXPECT_ERROR(io::save(folder / "a.npz", std::vector{1.0}), "only arrays are saved");
  EXPECT_ERROR(io::save(folder / "absent/a.npy", x), "absent/a.npy\": No such file");
  EXPECT_ERROR(io::save(folder / "a.bin", x), "at save_test.cpp:");
  const auto saves = [&](const Array& y) { return io::save(folder / "a.npy", y), y; };
  EXPECT_ERROR(jit(saves)(x), "depends on the inputs of a traced function");
  EXPECT_EQ(count_files(), 0);

  fs::create_directory(folder / "folder.npy");
  EXPECT_ERROR(io::save(folder / "folder.npy", x), "it is a folder");
  fs::create_symlink("loop.npy", folder / "loop.npy");
  EXPECT_ERROR(io::save(folder / "loop.npy", x), "symbolic links");
}

TEST_F(Saving, KeepsLinksAndPermissions) {
  const mode_t outer = umask(022);
  fs::create_symlink("real", folder / "link.npy");
  io::save(folder / "link.npy", scalar(1));
  EXPECT_EQ(fs::status(folder / "real").permissions(), fs::perms(0644));
  for (const auto permissions : {fs::perms(0600), fs::perms(0664)}) {
    fs::permissions(folder / "real", permissions);
    io::save(folder / "link.npy", scalar(2));
    EXPECT_EQ(fs::status(folder / "real").permissions(), permissions);
  }
  EXPECT_TRUE(fs::is_symlink(folder / "link.npy"));
  EXPECT_EQ(io::load(folder / "real").item<int>(), 2);
  umask(outer);
}

// A write past this size fails as on a full disk, after a signal that `handler` gets.
class FileSizeLimit {
 public:
  FileSizeLimit(rlim_t bytes, void (*handler)(int)) : handler_(std::signal(SIGXFSZ, handler)) {
    getrlimit(RLIMIT_FSIZE, &outer_);
    const rlimit limit{bytes, outer_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &outer_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit outer_{};
};

bool has_nameless_files(const fs::path& folder) {
  return close(open(folder.c_str(), O_WRONLY | O_TMPFILE, 0600)) == 0;
}

TEST_F(Saving, AFullDiskOrACrashLeavesTheOldFile) {
  const Array large = counting(10'000);
  for (const Format& format : formats) {
    const fs::path path = folder / format.name;
    const auto save_within = [&](rlim_t bytes, void (*handler)(int)) {
      const FileSizeLimit limit(bytes, handler);
      io::save(path, large, format.options);
    };
    io::save(path, large, format.options);
    const rlim_t size = fs::file_size(path);
    io::save(path, scalar(7));
    for (const rlim_t bytes : {rlim_t{0}, rlim_t{20}, size / 2, size - 30, size - 1})
      EXPECT_ERROR(save_within(bytes, SIG_IGN), format.name + std::string("\": File too large"));
    EXPECT_EQ(count_files(), 1);
    EXPECT_EXIT(save_within(size / 2, [](int) { std::raise(SIGKILL); }),
                testing::KilledBySignal(SIGKILL), "");
    EXPECT_EQ(io::load(path).item<int>(), 7);
    EXPECT_EQ(count_files(), has_nameless_files(folder) ? 1 : 2);
    for (const fs::path& left : fs::directory_iterator(folder)) fs::remove(left);
  }
}

double kibibytes_in_status(const std::string& key) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;)
    if (word == key && status >> word) return std::stod(word);
  return nan;
}

// How far the process's memory rises during `action`, in bytes.
double peak_of(const std::function<void()>& action) {
  std::ofstream("/proc/self/clear_refs") << "5";  // forgets the peak so far
  const double before = kibibytes_in_status("VmRSS:");
  action();
  return (kibibytes_in_status("VmHWM:") - before) * 1024;
}

TEST_F(Saving, NothingIsHeldTwice) {
  if (!can_count_mallocs()) GTEST_SKIP() << "a sanitizer has memory of its own for each byte";
  if (!(std::ofstream("/proc/self/clear_refs") << "5" << std::flush))
    GTEST_SKIP() << "the peak of memory cannot be reset here";
  constexpr std::size_t bytes = 32 << 20;
  const Array large = array(std::vector<std::uint8_t>(bytes, 3));
  io::save(folder / "warm.npz", scalar(1));
  std::vector<Array> kept;  // the memory of a freed array would be used again, and not be counted
  const auto expect_one_copy = [&](const fs::path& path) {
    EXPECT_NEAR(peak_of([&] { kept.push_back(io::load(path)); }) / bytes, 1, 0.3) << path;
  };
  for (const Format& format : formats) {
    EXPECT_LT(peak_of([&] { io::save(folder / format.name, large, format.options); }), bytes / 4);
    expect_one_copy(folder / format.name);
  }
  expect_one_copy(file_of(npy("{'descr': '>i8', 'fortran_order': True, 'shape': (2048, 2048)}",
                              std::string(bytes, '\1'))));
}

// These run on a GPU too. They use no .npz file, so that the GPU bundle needs no libzip.
using OnDevice = InScratchFolder;

void expect_round_trip_in_pieces(const fs::path& path, const io::SaveOptions& options = {}) {
  const Array x = counting(1'100'003);
  ASSERT_EQ(x.device(), test_device());
  io::save(path, x, options);
  const Array loaded = io::load(path);
  EXPECT_EQ(loaded.device(), test_device());
  EXPECT_TRUE(loaded.to_vector<int>() == x.to_vector<int>());
  const DefaultDevice on_cpu(cpu());
  EXPECT_EQ(io::load(path).device(), cpu());
  EXPECT_TRUE(io::load(path).to_vector<int>() == x.to_vector<int>());
}

TEST_F(OnDevice, LargeArraysComeAndGoInPieces) {
  expect_round_trip_in_pieces(folder / "a.npy");
  expect_round_trip_in_pieces(folder / "a.safetensors");
}

TEST_F(Saving, LargeArraysOfTheDefaultDeviceToNpz) {
  expect_round_trip_in_pieces(folder / "a.npz");
}

TEST_F(OnDevice, EveryDtype) {
  io::save(folder / "a.safetensors", device_put(every_kind(true), test_device()));
  expect_same(io::load_all(folder / "a.safetensors"), every_kind(true));
}

TEST_F(OnDevice, ALoadWhileTracingIsAConstant) {
  io::save(folder / "a.npy", array({1.0, 2.0}));
  const Function f = as_function(
      [&](const Array& x, const Array&, const Array&) { return x * io::load(folder / "a.npy"); });
  EXPECT_EQ(jit_native.run(f, {array({3.0, 4.0})})[0].to_vector<int>(), (std::vector{3, 8}));
}

}  // namespace
}  // namespace cotan::test
