// A .npz file is a zip archive of .npy files.
#include "libraries/io/libzip.hpp"
#include "libraries/io/npy.hpp"
#include "libraries/io/refusal.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>

namespace cotan::detail::files {
namespace {

constexpr std::string_view suffix = ".npy";
constexpr std::size_t longest_name = 65535 - suffix.size();

// A compressed member is believed if it claims little, or little more than it takes. Any other is
// inflated once, into nothing, before memory is set aside for it.
constexpr std::uint64_t believed_bytes = 16 << 20, believed_ratio = 4;
constexpr std::uint64_t best_deflate_ratio = 1032;

zip_int64_t report_size(void* data, std::uint64_t size) {
  auto* status = static_cast<zip_stat_t*>(data);
  status->size = size;
  status->valid |= ZIP_STAT_SIZE;
  return sizeof *status;
}

std::uint64_t seek_target(std::uint64_t position, std::uint64_t size, void* data,
                          zip_uint64_t length) {
  const zip_int64_t target =
      libzip().source_seek_compute_offset(position, size, data, length, nullptr);
  if (target < 0) refuse("it is truncated or damaged: its zip directory points outside it");
  return static_cast<std::uint64_t>(target);
}

Zip::Source reading(const InputFile& file) {
  return [&file, position = std::uint64_t{0}](zip_source_cmd_t command, void* data,
                                              zip_uint64_t length) mutable -> zip_int64_t {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT: return report_size(data, file.size());
      case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(position);
      case ZIP_SOURCE_SEEK: position = seek_target(position, file.size(), data, length); return 0;
      case ZIP_SOURCE_READ:
        length = std::min(length, file.size() - position);
        file.stream(position)({static_cast<std::byte*>(data), length});
        return static_cast<zip_int64_t>(length);
      default: return 0;
    }
  };
}

// To libzip, this is an empty archive that it replaces. The caller commits the file, or does not.
Zip::Source writing(AtomicFile& file) {
  return [&file](zip_source_cmd_t command, void* data, zip_uint64_t length) -> zip_int64_t {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT: return report_size(data, 0);
      case ZIP_SOURCE_TELL_WRITE: return static_cast<zip_int64_t>(file.position());
      case ZIP_SOURCE_SEEK_WRITE:
        file.seek(seek_target(file.position(), file.size(), data, length));
        return 0;
      case ZIP_SOURCE_WRITE:
        file.write({static_cast<const std::byte*>(data), length});
        return static_cast<zip_int64_t>(length);
      default: return 0;
    }
  };
}

// The source of one new member: its header, and then its elements.
class NewMember {
 public:
  explicit NewMember(const Member& member) : header_(npy_header(member)), array_(member.bytes) {}

  zip_int64_t operator()(zip_source_cmd_t command, void* data, zip_uint64_t length) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT: return report_size(data, header_.size() + array_.size());
      case ZIP_SOURCE_OPEN:
        pending_ = bytes_of(header_);
        fetched_ = 0;
        return 0;
      case ZIP_SOURCE_READ: return read(data, length);
      case ZIP_SOURCE_CLOSE: staging_ = std::vector<std::byte>(); return 0;
      default: return 0;
    }
  }

 private:
  zip_int64_t read(void* data, std::size_t length) {
    if (pending_.empty()) {
      pending_ = array_.from(fetched_, staging_);
      fetched_ += pending_.size();
    }
    length = std::min(length, pending_.size());
    std::copy_n(pending_.data(), length, static_cast<std::byte*>(data));
    pending_ = pending_.subspan(length);
    return static_cast<zip_int64_t>(length);
  }

  std::string header_;
  ArrayBytes array_;
  std::size_t fetched_ = 0;
  std::span<const std::byte> pending_;
  std::vector<std::byte> staging_;
};

// The bytes of one member of an archive, inflated if need be.
class MemberStream {
 public:
  MemberStream(const Zip& zip, const zip_stat_t& entry)
      : zip_(zip), promised_(entry.size), member_(nullptr, libzip().fclose) {
    if (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE)
      refuse("it is compressed by method {} of zip, and only deflate is read", entry.comp_method);
    const std::uint64_t ratio = entry.comp_method == ZIP_CM_STORE ? 1 : best_deflate_ratio;
    if (entry.size / ratio > entry.comp_size)
      refuse("the zip directory promises {} bytes, which its {} cannot hold", entry.size,
             entry.comp_size);
    member_.reset(libzip().fopen_index(zip.get(), entry.index, 0));
    if (member_ == nullptr) zip.fail();
  }

  void operator()(std::span<std::byte> into) const {
    while (!into.empty()) {
      const std::size_t count = read_some(into);
      if (count == 0) refuse_length("fewer");
      into = into.subspan(count);
    }
  }

  /// Reads what is left into nothing. libzip compares checksums once it meets the end.
  void finish() const {
    std::byte scrap[16384];
    while (read_some(scrap) > 0)
      if (delivered_ > promised_) refuse_length("more");
    if (delivered_ < promised_) refuse_length("fewer");
  }

 private:
  std::size_t read_some(std::span<std::byte> into) const {
    constexpr std::size_t most = 1 << 20;  // so that the checksum finds its bytes in the cache
    const zip_int64_t count =
        libzip().fread(member_.get(), into.data(), std::min(into.size(), most));
    if (count < 0) zip_.fail(libzip().file_get_error(member_.get()));
    delivered_ += static_cast<std::uint64_t>(count);
    return static_cast<std::size_t>(count);
  }

  [[noreturn]] void refuse_length(std::string_view comparison) const {
    refuse("it is damaged: it holds {} than the {} bytes that the zip directory promises",
           comparison, promised_);
  }

  const Zip& zip_;
  std::uint64_t promised_;
  mutable std::uint64_t delivered_ = 0;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member_;
};

class NpzFile final : public Archive {
 public:
  explicit NpzFile(InputFile file) : file_(std::move(file)), zip_(reading(file_), ZIP_RDONLY) {
    std::uint64_t unclaimed = file_.size();
    const auto count = static_cast<zip_uint64_t>(libzip().get_num_entries(zip_.get(), 0));
    for (zip_uint64_t index = 0; index < count; ++index) {
      zip_stat_t entry;
      if (libzip().stat_index(zip_.get(), index, ZIP_FL_ENC_RAW, &entry) != 0) zip_.fail();
      std::string_view name = entry.name;
      if (entry.comp_size > unclaimed)
        refuse("it is truncated, or its members overlap: with {} they take more than its {} bytes",
               in_quotes(name), file_.size());
      unclaimed -= entry.comp_size;

      if (name.ends_with("/data.pkl"))
        refuse("it is from torch.save, and a pickle is never read. Convert it to .safetensors");
      if (name.ends_with('/')) continue;  // a folder
      if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
      add_name(name);
      entries_.push_back(entry);
    }
  }

  [[nodiscard]] Spec spec(std::size_t number) const override {
    const std::lock_guard lock(mutex_);
    return read_npy_header(MemberStream(zip_, entries_[number]), entries_[number].size).spec;
  }

  [[nodiscard]] Array load(std::size_t number) const override {
    const std::lock_guard lock(mutex_);
    const zip_stat_t& entry = entries_[number];
    const MemberStream stream(zip_, entry);
    const Layout layout = read_npy_header(stream, entry.size);
    if (!has_room_for_arrays(entry.size))
      refuse("out of memory: it takes {} bytes once it is read", entry.size);
    if (entry.size > believed_bytes && entry.size / believed_ratio > entry.comp_size)
      MemberStream(zip_, entry).finish();
    Array array = read_elements(layout, stream);
    stream.finish();
    return array;
  }

 private:
  InputFile file_;
  Zip zip_;
  std::vector<zip_stat_t> entries_;
  mutable std::mutex mutex_;  // an archive of libzip's is for one thread at a time
};

}  // namespace

std::unique_ptr<Archive> open_npz(InputFile file) {
  return std::make_unique<NpzFile>(std::move(file));
}

void write_npz(AtomicFile& file, std::span<const Member> members, bool compress) {
  // libzip writes nothing for an archive with no members. That is an end record full of zeros.
  if (members.empty()) return file.write(bytes_of(std::string("PK\5\6").append(18, '\0')));

  // NumPy's level, and its date of 1 January 1980, which makes the same arrays the same file.
  constexpr zip_uint32_t level = 6;
  constexpr zip_uint16_t first_date = 1 << 5 | 1;
  const zip_int32_t method = compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE;
  Zip zip(writing(file), ZIP_TRUNCATE);
  for (const Member& member : members) {
    if (member.name.size() > longest_name || member.name.find('\0') != std::string_view::npos)
      refuse("a name in a .npz file has no NUL and at most {} bytes, unlike {}", longest_name,
             in_quotes(member.name));
    const zip_uint64_t index = zip.add(std::string(member.name).append(suffix), NewMember(member));
    if (libzip().set_file_compression(zip.get(), index, method, compress ? level : 0) != 0 ||
        libzip().file_set_dostime(zip.get(), index, 0, first_date, 0) != 0)
      zip.fail();
  }
  zip.write();
}

}  // namespace cotan::detail::files
