// A .safetensors file is the length of a header, that header in JSON, and the elements:
//   {"__metadata__": {"key": "text"}, "name": {"dtype": "F32", "shape": [2], "data_offsets": [0,
//   8]}}
#include "libraries/io/elements.hpp"
#include "libraries/io/formats.hpp"
#include "libraries/io/refusal.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace cotan::detail::files {
namespace {

using Json = nlohmann::json;

constexpr std::uint64_t longest_header = 100'000'000;  // as in the format's own library
constexpr int deepest_nesting = 8;
constexpr std::string_view metadata_key = "__metadata__";

constexpr std::pair<DType, std::string_view> type_names[] = {
    {bool_, "BOOL"}, {i8, "I8"},   {i16, "I16"}, {i32, "I32"}, {i64, "I64"},
    {u8, "U8"},      {u16, "U16"}, {u32, "U32"}, {u64, "U64"}, {f16, "F16"},
    {bf16, "BF16"},  {f32, "F32"}, {f64, "F64"}};

std::optional<DType> dtype_named(std::string_view name) {
  for (const auto& [dtype, known] : type_names)
    if (name == known) return dtype;
  return {};
}

std::string_view name_of(DType dtype) {
  for (const auto& [known, name] : type_names)
    if (dtype == known) return name;
  refuse("the format has no {}", to_string(dtype));
}

struct Entry {
  std::string name;
  std::optional<std::string> dtype = {};
  std::optional<std::vector<std::uint64_t>> shape = {}, offsets = {};
  std::uint64_t begin = 0, end = 0;  // the offsets, once they are checked
};

// Takes the parser's events as they come. A tree of the JSON would hide repeated keys, and could
// take many times the memory of its text.
class HeaderParser final : public Json::json_sax_t {
 public:
  std::vector<Entry> entries;
  Metadata metadata;

  bool start_object(std::size_t /*size*/) override { return open(Kind::object); }
  bool start_array(std::size_t /*size*/) override { return open(Kind::list); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& text) override {
    if (depth_ == 1)
      start_entry(std::move(text));
    else if (depth_ == 2)
      start_field(std::move(text));
    return true;
  }

  bool string(std::string& text) override {
    expect(Kind::text, "a string");
    if (in_metadata_)
      metadata[field_] = std::move(text);
    else if (field_ == "dtype")
      entries.back().dtype = std::move(text);
    return true;
  }

  bool number_unsigned(std::uint64_t value) override {
    expect(Kind::count, "a number");
    if (auto* list = list_field()) {
      if ((*list)->size() == most_axes) refuse("{} has more than {} numbers", place(), most_axes);
      (*list)->push_back(value);
    }
    return true;
  }

  bool number_integer(std::int64_t /*value*/) override {
    return expect(Kind::other, "a negative number");
  }
  bool number_float(double /*value*/, const std::string& text) override {
    return expect(Kind::other, in_quotes(text, 30));
  }
  bool boolean(bool /*value*/) override { return expect(Kind::other, "a boolean"); }
  bool binary(Json::binary_t& /*value*/) override { return expect(Kind::other, "binary data"); }
  bool null() override { return (depth_ == 1 && in_metadata_) || expect(Kind::other, "null"); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    refuse("its header is not JSON in UTF-8: it goes wrong at byte {}", position);
  }

 private:
  enum class Kind : std::uint8_t { object, list, text, count, other };

  void start_entry(std::string name) {
    in_metadata_ = name == metadata_key;
    if (!in_metadata_)
      entries.push_back({std::move(name)});
    else if (std::exchange(has_metadata_, true))
      refuse("its header has {} twice", metadata_key);
  }

  void start_field(std::string name) {
    field_ = std::move(name);
    auto* list = list_field();
    const bool is_repeated = in_metadata_      ? metadata.contains(field_)
                             : list != nullptr ? list->has_value()
                                               : field_ == "dtype" && entries.back().dtype;
    if (is_repeated) refuse("its header has {} twice", place());
    if (list != nullptr) list->emplace();
  }

  std::optional<std::vector<std::uint64_t>>* list_field() {
    if (in_metadata_) return nullptr;
    if (field_ == "shape") return &entries.back().shape;
    return field_ == "data_offsets" ? &entries.back().offsets : nullptr;
  }

  // Nothing for a field that the format does not have, which is passed over.
  std::optional<Kind> kind_here() {
    if (depth_ < 2) return Kind::object;
    if (in_metadata_ || field_ == "dtype") return Kind::text;
    if (list_field() == nullptr) return {};
    return depth_ == 2 ? Kind::list : Kind::count;
  }

  bool expect(Kind found, std::string_view what) {
    constexpr std::string_view names[] = {"an object", "a list", "a string", "a size"};
    if (const std::optional<Kind> wanted = kind_here(); wanted && wanted != found)
      refuse("{} has {} in the place of {}", place(), what, names[static_cast<int>(*wanted)]);
    return true;
  }

  bool open(Kind kind) {
    expect(kind, kind == Kind::object ? "an object" : "a list");
    if (++depth_ > deepest_nesting)
      refuse("its header is nested more than {} deep", deepest_nesting);
    return true;
  }
  bool close() {
    --depth_;
    return true;
  }

  [[nodiscard]] std::string place() const {
    if (depth_ == 0) return "its header";
    const std::string entry = in_quotes(in_metadata_ ? metadata_key : entries.back().name);
    return depth_ == 1 ? entry : fmt::format("{} of {}", in_quotes(field_), entry);
  }

  int depth_ = 0;
  bool in_metadata_ = false, has_metadata_ = false;
  std::string field_;
};

void complete(Entry& entry) {
  try {
    if (!entry.dtype || !entry.shape || !entry.offsets)
      refuse("it lacks one of dtype, shape and data_offsets");
    if (entry.offsets->size() != 2 || entry.offsets->front() > entry.offsets->back())
      refuse("its data_offsets, [{}], are not a start and an end", fmt::join(*entry.offsets, ", "));
    entry.begin = entry.offsets->front();
    entry.end = entry.offsets->back();
    const std::optional<DType> dtype = dtype_named(*entry.dtype);
    if (!dtype) return;
    const Spec spec = checked_spec(*dtype, *entry.shape);
    if (bytes_in(spec) != entry.end - entry.begin)
      refuse("it is {}, which is {} bytes, and its data_offsets span {}", to_string(spec),
             bytes_in(spec), entry.end - entry.begin);
  } catch (const Refusal& reason) {
    refuse("the entry for {} is wrong: {}", in_quotes(entry.name), reason.what());
  }
}

// The format has each byte of the data belong to just one array. The entries are in that order.
void require_tiling(std::span<const Entry> entries, std::uint64_t size) {
  std::uint64_t reached = 0;
  for (std::size_t i = 0; i < entries.size(); reached = entries[i++].end) {
    if (entries[i].begin < reached)
      refuse("the data of {} and {} overlap", in_quotes(entries[i - 1].name),
             in_quotes(entries[i].name));
    if (entries[i].begin > reached)
      refuse("its data has a gap before {}", in_quotes(entries[i].name));
  }
  if (reached != size)
    refuse("it is {}: its header promises {} bytes of data, and {} follow",
           reached > size ? "truncated" : "too long", reached, size);
}

class SafetensorsFile final : public Archive {
 public:
  explicit SafetensorsFile(InputFile file) : file_(std::move(file)) {
    std::uint64_t length = 0;
    file_.stream(data_start_)(std::as_writable_bytes(std::span(&length, 1)));
    if (length > longest_header)
      refuse("its header takes {} bytes, and the limit is {}", length, longest_header);
    if (length > file_.size() - data_start_)
      refuse("it is truncated: it ends inside its header, after {} bytes", file_.size());

    HeaderParser parser;
    Json::sax_parse(file_.text(data_start_, length), &parser);
    data_start_ += length;
    entries_ = std::move(parser.entries);
    metadata = std::move(parser.metadata);

    for (Entry& entry : entries_) complete(entry);
    std::ranges::sort(entries_, {}, [](const Entry& e) { return std::pair(e.begin, e.end); });
    for (const Entry& entry : entries_) add_name(entry.name);
    require_tiling(entries_, file_.size() - data_start_);
  }

  [[nodiscard]] Spec spec(std::size_t number) const override {
    const Entry& entry = entries_[number];
    const std::optional<DType> dtype = dtype_named(*entry.dtype);
    if (!dtype) refuse("its dtype is {}, which cotan lacks", in_quotes(*entry.dtype));
    return checked_spec(*dtype, *entry.shape);
  }

  [[nodiscard]] Array load(std::size_t number) const override {
    std::uint64_t offset = data_start_ + entries_[number].begin;
    return read_elements({spec(number)}, file_.stream(offset));
  }

 private:
  InputFile file_;
  std::uint64_t data_start_ = 0;
  std::vector<Entry> entries_;
};

std::string json_string(std::string_view text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    refuse("the text in a .safetensors file must be UTF-8, and {} is not", in_quotes(text));
  }
}

std::string header_of(std::span<const Member* const> members, const Metadata& metadata) {
  std::vector<std::string> items, notes;
  for (const auto& [key, text] : metadata)
    notes.push_back(json_string(key) + ":" + json_string(text));
  if (!notes.empty())
    items.push_back(fmt::format(R"("{}":{{{}}})", metadata_key, fmt::join(notes, ",")));

  std::uint64_t offset = 0;
  for (const Member* member : members) {
    if (member->name == metadata_key) refuse("the format reserves the name {}", metadata_key);
    const Spec& spec = member->bytes.spec();
    const std::vector<std::int64_t> sizes(spec.shape.begin(), spec.shape.end());
    const std::uint64_t begin = std::exchange(offset, offset + member->bytes.size());
    items.push_back(fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                                json_string(member->name), name_of(spec.dtype),
                                fmt::join(sizes, ","), begin, offset));
  }
  return fmt::format("{{{}}}", fmt::join(items, ","));
}

}  // namespace

std::unique_ptr<Archive> open_safetensors(InputFile file) {
  return std::make_unique<SafetensorsFile>(std::move(file));
}

void write_safetensors(AtomicFile& file, std::span<const Member> members,
                       const Metadata& metadata) {
  // With a padded header and the widest elements first, all are aligned for a reader that maps
  // them.
  std::vector<const Member*> ordered;
  for (const std::size_t width : {8, 4, 2, 1})
    for (const Member& member : members)
      if (itemsize(member.bytes.spec().dtype) == width) ordered.push_back(&member);
  std::string header = header_of(ordered, metadata);
  const std::uint64_t length = (header.size() + 7) / 8 * 8;
  if (length > longest_header)
    refuse("its header would take {} bytes, and the limit is {}", length, longest_header);
  header.resize(length, ' ');

  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(bytes_of(header));
  for (const Member* member : ordered) file.write(member->bytes);
}

}  // namespace cotan::detail::files
