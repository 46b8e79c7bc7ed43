// A .npy file is a magic string, a version, the length of a header, that header, and the elements.
#include "libraries/io/npy.hpp"

#include "libraries/io/refusal.hpp"

#include <cotan/detail/named_leaves.hpp>

#include <algorithm>
#include <charconv>

namespace cotan::detail::files {
namespace {

constexpr std::uint32_t longest_dictionary = 65535;

constexpr std::pair<DType, std::string_view> type_codes[] = {
    {bool_, "b1"}, {i8, "i1"},  {i16, "i2"}, {i32, "i4"}, {i64, "i8"}, {u8, "u1"},
    {u16, "u2"},   {u32, "u4"}, {u64, "u8"}, {f16, "f2"}, {f32, "f4"}, {f64, "f8"}};

std::string_view describe_foreign(std::string_view code) {
  if (code == "V2") return "raw bytes, as NumPy saves bfloat16. Use .safetensors for that";
  switch (code.empty() ? '\0' : code[0]) {
    case 'O': return "Python objects, and a pickle is never read";
    case 'S':
    case 'U': return "strings";
    case 'M':
    case 'm': return "dates or times";
    case 'c': return "complex numbers";
    default: return "elements of a kind or a width that cotan lacks";
  }
}

DType dtype_described(std::string_view description) {
  const bool has_byte_order = description.find_first_of("<>|=") == 0;
  const std::string_view code = description.substr(has_byte_order ? 1 : 0);
  for (const auto& [dtype, known] : type_codes)
    if (code == known) return dtype;
  refuse("its dtype is {}: it holds {}", in_quotes(description), describe_foreign(code));
}

// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class DictionaryParser {
 public:
  explicit DictionaryParser(std::string_view text) : rest_(text) {}

  Layout parse() {
    std::optional<std::string_view> description;
    std::optional<bool> is_column_major;
    std::optional<std::vector<std::uint64_t>> sizes;
    items("{", "}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr" && !description) {
        if (accept("[")) refuse("its dtype is structured: it holds records with named fields");
        description = string();
      } else if (key == "fortran_order" && !is_column_major) {
        is_column_major = boolean();
      } else if (key == "shape" && !sizes) {
        sizes.emplace();
        items("(", ")", [&] { sizes->push_back(size()); });
      } else {
        refuse("its header has an unknown or repeated key, {}", in_quotes(key));
      }
    });
    if (skip_spaces(); !rest_.empty()) fail("nothing more");
    if (!description || !is_column_major || !sizes)
      refuse("its header lacks one of descr, fortran_order and shape");
    return {checked_spec(dtype_described(*description), *sizes), description->starts_with('>'),
            *is_column_major};
  }

 private:
  [[noreturn]] void fail(std::string_view wanted) const {
    refuse("its header should have {} where it has {}", wanted, in_quotes(rest_, 20));
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }
  bool accept(std::string_view token) {
    if (skip_spaces(); !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) fail(in_quotes(token));
  }

  void items(std::string_view open, std::string_view close, FunctionRef<void()> item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    skip_spaces();
    const std::size_t end = rest_.find_first_of("'\"") == 0 ? rest_.find(rest_[0], 1) : rest_.npos;
    if (end == rest_.npos) fail("a string");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(1, end - 1);
  }

  bool boolean() {
    if (accept("True")) return true;
    if (accept("False")) return false;
    fail("True or False");
  }

  std::uint64_t size() {
    skip_spaces();
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) fail("a size");
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    accept("L");  // from Python 2
    return value;
  }

  std::string_view rest_;
};

class NpyFile final : public Archive {
 public:
  explicit NpyFile(InputFile file)
      : file_(std::move(file)), layout_(read_npy_header(file_.stream(start_), file_.size())) {
    add_name(NamedLeaves::root_name);
  }

  [[nodiscard]] Spec spec(std::size_t /*number*/) const override { return layout_.spec; }
  [[nodiscard]] Array load(std::size_t /*number*/) const override {
    std::uint64_t offset = start_;
    return read_elements(layout_, file_.stream(offset));
  }

 private:
  InputFile file_;
  std::uint64_t start_ = 0;  // of the elements
  Layout layout_;
};

}  // namespace

Layout read_npy_header(Read read, std::uint64_t size) {
  std::uint64_t left = size;
  const auto take = [&](std::size_t count) {
    if (count > left) refuse("it is truncated: it ends inside its header, after {} bytes", size);
    left -= count;
    std::string text(count, '\0');
    read(std::as_writable_bytes(std::span(text)));
    return text;
  };

  if (size < npy_magic.size() || take(npy_magic.size()) != npy_magic)
    refuse("it is not in the .npy format");
  const std::string version = take(2);
  const unsigned char major = version[0], minor = version[1];
  if (major < 1 || major > 3 || minor != 0)
    refuse("it has version {}.{} of the .npy format, and only 1.0 to 3.0 are known", major, minor);
  std::uint32_t length = 0;
  take(major == 1 ? 2 : 4).copy(reinterpret_cast<char*>(&length), sizeof length);
  if (length > longest_dictionary)
    refuse("its header takes {} bytes, and the limit is {}", length, longest_dictionary);

  Layout layout = DictionaryParser(take(length)).parse();
  if (const std::uint64_t promised = bytes_in(layout.spec); promised != left)
    refuse("it is {}: its header promises {}, which is {} bytes, and {} follow",
           promised > left ? "truncated" : "too long", to_string(layout.spec), promised, left);
  return layout;
}

std::string npy_header(const Member& member) {
  const Spec& spec = member.bytes.spec();
  const auto* type = std::ranges::find(type_codes, spec.dtype, [](auto& t) { return t.first; });
  if (type == std::end(type_codes))
    refuse("{} is {}, and NumPy has no {}. Save it as .safetensors, or convert it with astype(f32)",
           in_quotes(member.name), to_string(spec), to_string(spec.dtype));

  std::string sizes;
  for (const Dim size : spec.shape) sizes += (sizes.empty() ? "" : ", ") + to_string(size);
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 itemsize(spec.dtype) == 1 ? '|' : '<', type->second, sizes,
                                 spec.shape.size() == 1 ? "," : "");
  constexpr std::size_t preamble = npy_magic.size() + 4, alignment = 64;
  text.append(alignment - 1 - (preamble + text.size()) % alignment, ' ').push_back('\n');
  const auto low = static_cast<char>(text.size()), high = static_cast<char>(text.size() >> 8);
  return std::string(npy_magic) + std::string{1, 0, low, high} + text;
}

std::unique_ptr<Archive> open_npy(InputFile file) {
  return std::make_unique<NpyFile>(std::move(file));
}

void write_npy(AtomicFile& file, std::span<const Member> members) {
  if (members.size() != 1 || members[0].name != NamedLeaves::root_name)
    refuse("a .npy file holds one array, with no name. Use .npz or .safetensors for a tree");
  file.write(bytes_of(npy_header(members[0])));
  file.write(members[0].bytes);
}

}  // namespace cotan::detail::files
