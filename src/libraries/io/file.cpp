#include "libraries/io/file.hpp"

#include "libraries/io/refusal.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

namespace cotan::detail::files {
namespace {

namespace fs = std::filesystem;

constexpr const char* open_files = "/proc/self/fd";

[[noreturn]] void refuse_as_system(int code = errno) {
  throw Refusal(std::generic_category().message(code));
}

void require_whole_path(const fs::path& path) {
  if (path.native().find('\0') != std::string::npos) refuse("a path cannot hold a NUL character");
}

void require_regular(const struct stat& status) {
  if (S_ISDIR(status.st_mode)) refuse("it is a folder");
  if (!S_ISREG(status.st_mode)) refuse("it is a pipe, a socket or a device, and not a plain file");
}

// Renaming onto a link would replace the link, and leave the file behind it stale.
fs::path behind_links(fs::path path) {
  constexpr int most_links = 40;
  for (int links = 0; links <= most_links; ++links) {
    std::error_code is_no_link;
    const fs::path next = fs::read_symlink(path, is_no_link);
    if (is_no_link) return path;
    path = path.parent_path() / next;
  }
  refuse_as_system(ELOOP);
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace

Descriptor::~Descriptor() {
  if (is_open()) close(number_);
}

InputFile::InputFile(const fs::path& path) {
  require_whole_path(path);
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  descriptor_ = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (!descriptor_.is_open() || fstat(descriptor_.number(), &status) != 0) refuse_as_system();
  require_regular(status);
  size_ = static_cast<std::uint64_t>(status.st_size);
}

void InputFile::read(std::uint64_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count =
        pread(descriptor_.number(), into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) refuse_as_system();
    if (count == 0) refuse("it was truncated while it was open");
    offset += static_cast<std::uint64_t>(count);
    into = into.subspan(static_cast<std::size_t>(count));
  }
}

std::string InputFile::text(std::uint64_t offset, std::size_t length) const {
  std::string text(length, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

AtomicFile::AtomicFile(const fs::path& path) {
  require_whole_path(path);
  target_ = behind_links(path);
  mode_t mode = 0666;
  if (struct stat old = {}; stat(target_.c_str(), &old) == 0) {
    require_regular(old);
    if (faccessat(AT_FDCWD, target_.c_str(), W_OK, AT_EACCESS) != 0) refuse_as_system();
    mode = old.st_mode & 0777;
  }

  // A file with no name vanishes even if the process is killed. Not every file system has them.
  constexpr int flags = O_WRONLY | O_CLOEXEC;
  if (access(open_files, X_OK) == 0)
    descriptor_ = Descriptor(open(folder_of(target_).c_str(), flags | O_TMPFILE, mode));
  if (descriptor_.is_open()) return;
  claim_temporary_name([&](const char* name) {
    descriptor_ = Descriptor(open(name, flags | O_CREAT | O_EXCL, mode));
    return descriptor_.number();
  });
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::claim_temporary_name(FunctionRef<int(const char*)> take) {
  static constinit std::atomic<std::uint64_t> serial = 0;
  while (temporary_.empty()) {
    fs::path name = folder_of(target_) / fmt::format(".cotan-{}-{}.tmp", getpid(), serial++);
    if (take(name.c_str()) >= 0)
      temporary_ = std::move(name);
    else if (errno != EEXIST)
      refuse_as_system();
  }
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_.number(), bytes.data(), bytes.size(), static_cast<off_t>(position_));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) refuse_as_system(count < 0 ? errno : ENOSPC);
    position_ += static_cast<std::uint64_t>(count);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
  size_ = std::max(size_, position_);
}

void AtomicFile::write(const ArrayBytes& array) {
  std::vector<std::byte> staging;
  for (const std::uint64_t start = position_; position_ - start < array.size();)
    write(array.from(position_ - start, staging));
}

void AtomicFile::commit() {
  // The umask may have narrowed the old file's permissions. Some file systems have none to set.
  if (struct stat old = {}; stat(target_.c_str(), &old) == 0)
    fchmod(descriptor_.number(), old.st_mode & 0777);
  if (fsync(descriptor_.number()) != 0) refuse_as_system();

  if (temporary_.empty()) {
    const std::string self = fmt::format("{}/{}", open_files, descriptor_.number());
    claim_temporary_name([&](const char* name) {
      return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
    });
  }
  if (rename(temporary_.c_str(), target_.c_str()) != 0) refuse_as_system();
  temporary_.clear();

  // The new file is in place, so a folder that cannot be flushed is no failure of the save.
  const Descriptor folder(open(folder_of(target_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.is_open()) fsync(folder.number());
}

}  // namespace cotan::detail::files
