#include "idx.hpp"

#include <cotan/create.hpp>

#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

namespace fashion_mnist {
namespace {

struct Header {
  cotan::Shape shape;
  std::size_t byte_count = 1;
};

// One pass over a file. zlib passes through what is not gzipped.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& path)
      : name_(path.string()), file_(gzopen(name_.c_str(), "rb"), gzclose) {
    if (!file_) fail(fmt::format("cannot be opened: {}", std::strerror(errno)));
  }

  Header read_header() {
    constexpr std::uint32_t unsigned_bytes = 0x08;
    constexpr std::size_t most_bytes = std::size_t{1} << 48;

    const std::uint32_t magic = read_big_endian(), rank = magic & 0xff;
    if (magic >> 8 != unsigned_bytes)
      fail(fmt::format("is not an IDX file of unsigned bytes: it starts with {:#010x}", magic));
    Header header;
    for (std::uint32_t axis = 0; axis < rank; ++axis) {
      const std::uint32_t size = read_big_endian();
      if (size != 0 && header.byte_count > most_bytes / size)
        fail("is corrupt: the sizes in its header are impossibly large");
      header.byte_count *= size;
      header.shape.push_back(size);
    }
    return header;
  }

  // Reads to the end, which is where gzip keeps its checksum.
  void check_data(const Header& header) {
    std::vector<std::uint8_t> scratch(1 << 16);
    std::size_t found = 0;
    while (const std::size_t count = read_some(scratch)) {
      found += count;
      if (found > header.byte_count)
        fail(fmt::format("is corrupt: it has more data than its shape {} holds",
                         to_string(header.shape)));
    }
    if (found < header.byte_count)
      fail(fmt::format("is truncated: its shape {} needs {} bytes of data, but it has {}",
                       to_string(header.shape), header.byte_count, found));
  }

  void read_exactly(std::span<std::uint8_t> bytes) {
    if (read_some(bytes) != bytes.size()) fail("is truncated");
  }

 private:
  std::size_t read_some(std::span<std::uint8_t> bytes) {
    const std::size_t count = gzfread(bytes.data(), 1, bytes.size(), file_.get());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) fail(fmt::format("cannot be read: {}", std::strerror(errno)));
    if (status == Z_BUF_ERROR) fail("is truncated: its gzip stream ends early");
    if (status != Z_OK) fail("is corrupt: its gzip stream is damaged");
    return count;
  }

  std::uint32_t read_big_endian() {
    std::array<std::uint8_t, 4> bytes{};
    read_exactly(bytes);
    std::uint32_t value = 0;
    for (const std::uint8_t byte : bytes) value = value << 8 | byte;
    return value;
  }

  [[noreturn]] void fail(std::string_view fault) const {
    throw cotan::Error(fmt::format("{} {}", name_, fault));
  }

  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

}  // namespace

IdxFile::IdxFile(std::filesystem::path path) : path_(std::move(path)) {
  Reader reader(path_);
  const Header header = reader.read_header();
  reader.check_data(header);
  shape_ = header.shape;
}

cotan::Array IdxFile::read() const {
  Reader reader(path_);
  reader.read_header();
  std::vector<std::uint8_t> bytes(shape_.count().value());
  reader.read_exactly(bytes);
  return cotan::array(bytes, shape_);
}

}  // namespace fashion_mnist
