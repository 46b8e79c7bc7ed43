// What the tests of files share: a folder of their own, and files as strings.
#pragma once

#include "support/inspect.hpp"

#include <cotan/io.hpp>

#include <fstream>

namespace cotan::test {

namespace fs = std::filesystem;
using Named = std::map<std::string, Array>;

inline const fs::path io_folder = COTAN_SOURCE_DIR "/tests/io";

inline std::string contents_of(const fs::path& path) {
  std::string text(fs::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text));
  return text;
}

template <class T>
std::string raw(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// A .npy file of version 1.0 and a .safetensors file, with any header at all.
inline std::string npy(const std::string& header, const std::string& data = "") {
  const auto length = static_cast<std::uint16_t>(header.size());
  return std::string("\x93NUMPY\1\0", 8) + raw(std::vector{length}) + header + data;
}
inline std::string safetensors(const std::string& header, const std::string& data = "") {
  return raw(std::vector<std::uint64_t>{header.size()}) + header + data;
}

/// The message of the Error that `action` throws, or "no error".
inline std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

#define EXPECT_ERROR(expression, part) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, part, message_of([&] { (void)(expression); }))

inline void expect_same(const Named& actual, const Named& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto& [name, array] : expected) {
    ASSERT_TRUE(actual.contains(name)) << name;
    EXPECT_TRUE(matches(to_host(actual.at(name)), to_host(array), {0, 0, 0, true})) << name;
  }
}

class InScratchFolder : public testing::Test {
 protected:
  InScratchFolder() {
    std::string name = fs::temp_directory_path() / "cotan-io-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    folder = name;
  }
  ~InScratchFolder() override { fs::remove_all(folder); }

  fs::path file_of(const std::string& contents, const char* name = "made") const {
    fs::remove(folder / name);  // to overwrite it would make some file systems flush it
    std::ofstream(folder / name, std::ios::binary) << contents;
    return folder / name;
  }
  [[nodiscard]] std::ptrdiff_t count_files() const {
    return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
  }

  fs::path folder;
};

}  // namespace cotan::test
