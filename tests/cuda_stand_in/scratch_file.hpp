// A temporary file that is removed with its owner.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

namespace stand_in {

class ScratchFile {
 public:
  explicit ScratchFile(std::string_view contents = {}) {
    // The loader knows a library by its name, so a name must never come twice.
    static std::atomic<long> serial;
    const char* folder = std::getenv("TMPDIR");
    path_ = folder != nullptr && *folder != '\0' ? folder : "/tmp";
    path_ += "/cuda_stand_in_" + std::to_string(serial++) + "_XXXXXX";
    std::FILE* file = fdopen(mkstemp(path_.data()), "w");
    if (file == nullptr ||
        (!contents.empty() && std::fwrite(contents.data(), contents.size(), 1, file) != 1) ||
        std::fclose(file) != 0) {
      std::perror(path_.c_str());
      std::abort();
    }
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { unlink(path_.c_str()); }

  [[nodiscard]] const char* path() const { return path_.c_str(); }

  [[nodiscard]] std::string read() const {
    std::string contents;
    std::FILE* file = std::fopen(path(), "r");
    if (file == nullptr) return contents;
    char chunk[4096];
    while (const std::size_t size = std::fread(chunk, 1, sizeof chunk, file))
      contents.append(chunk, size);
    std::fclose(file);
    return contents;
  }

 private:
  std::string path_;
};

}  // namespace stand_in
