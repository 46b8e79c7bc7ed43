#include "libraries/io/libzip.hpp"

#include "libraries/io/refusal.hpp"

#include <dlfcn.h>

#include <cstring>
#include <utility>

namespace cotan::detail::files {
namespace {

// The copy that cotan was built against, or else the one of that name that the loader finds.
Libzip load_libzip() {
  const char* path = COTAN_LIBZIP_RUNTIME;
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) library = dlopen(std::strrchr(path, '/') + 1, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) refuse(".npz files need libzip to be installed ({})", dlerror());

  const auto address_of = [&](const char* name) {
    void* address = dlsym(library, name);
    if (address == nullptr) refuse(".npz files need libzip 1.6 or later; this one lacks {}", name);
    return address;
  };
#define COTAN_FIND(name) reinterpret_cast<decltype(Libzip::name)>(address_of("zip_" #name)),
  return {COTAN_LIBZIP_FUNCTIONS(COTAN_FIND)};
#undef COTAN_FIND
}

// No exception may pass through libzip, so one waits in `thrown` until that has given up.
struct Callback {
  Zip::Source source;
  std::exception_ptr& thrown;

  static zip_int64_t call(void* state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto* self = static_cast<Callback*>(state);
    if (command == ZIP_SOURCE_FREE) {
      delete self;
      return 0;
    }
    if (command == ZIP_SOURCE_ERROR) {
      constexpr int codes[] = {ZIP_ER_INTERNAL, 0};
      std::memcpy(data, codes, sizeof codes);
      return sizeof codes;
    }
    try {
      return self->source(command, data, length);
    } catch (...) {
      self->thrown = std::current_exception();
      return -1;
    }
  }
};

struct OwnError : zip_error_t {
  OwnError() { libzip().error_init(this); }
  OwnError(const OwnError&) = delete;
  OwnError& operator=(const OwnError&) = delete;
  ~OwnError() { libzip().error_fini(this); }
};

}  // namespace

const Libzip& libzip() {
  static const Libzip functions = load_libzip();
  return functions;
}

Zip::Zip(Source source, int flags) {
  OwnError error;
  zip_source_t* bytes = wrap(std::move(source));
  archive_ = libzip().open_from_source(bytes, flags, &error);
  if (archive_ != nullptr) return;
  libzip().source_free(bytes);
  if (!thrown_ && error.zip_err != ZIP_ER_MEMORY && (flags & ZIP_RDONLY) != 0)
    refuse("it is truncated or damaged: it does not end in a valid zip directory (libzip says: {})",
           libzip().error_strerror(&error));
  fail(&error);
}

Zip::~Zip() {
  if (archive_ != nullptr) libzip().discard(archive_);
}

zip_source_t* Zip::wrap(Source source) {
  OwnError error;
  auto* callback = new Callback{std::move(source), thrown_};
  if (auto* wrapped = libzip().source_function_create(Callback::call, callback, &error))
    return wrapped;
  delete callback;
  fail(&error);
}

zip_uint64_t Zip::add(const std::string& name, Source source) {
  zip_source_t* bytes = wrap(std::move(source));
  const zip_int64_t index = libzip().file_add(archive_, name.c_str(), bytes, ZIP_FL_ENC_GUESS);
  if (index >= 0) return static_cast<zip_uint64_t>(index);
  libzip().source_free(bytes);
  fail();
}

void Zip::write() {
  if (libzip().close(archive_) != 0) fail();
  archive_ = nullptr;
  if (thrown_) std::rethrow_exception(thrown_);
}

void Zip::fail(zip_error_t* error) const {
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
  if (error == nullptr) error = libzip().get_error(archive_);
  const int code = error->zip_err;
  const bool is_damage = code == ZIP_ER_CRC || code == ZIP_ER_ZLIB || code == ZIP_ER_EOF ||
                         code == ZIP_ER_COMPRESSED_DATA || code == ZIP_ER_INCONS;
  refuse("{} (libzip says: {})", is_damage ? "it is damaged" : "the zip archive cannot be used",
         libzip().error_strerror(error));
}

}  // namespace cotan::detail::files
