// Chooses a format, and names the file in whatever goes wrong.
#include "libraries/io/columns.hpp"
#include "libraries/io/elements.hpp"
#include "libraries/io/refusal.hpp"

#include <cotan/io.hpp>

#include <set>

namespace cotan {
namespace detail {

struct OpenFile {
  std::filesystem::path path;
  std::unique_ptr<const files::Archive> archive;
};

namespace files {

void Archive::add_name(std::string_view name) {
  if (!numbers.emplace(name, numbers.size()).second)
    refuse("it has two arrays named {}", in_quotes(name));
}

namespace {

using std::filesystem::path;

std::unique_ptr<Archive> open_by_contents(InputFile file) {
  // A .safetensors file has no magic, but its JSON starts here.
  constexpr std::size_t brace = 8;
  const std::string start = file.text(0, std::min<std::uint64_t>(file.size(), 32));
  if (start.size() <= brace) refuse("it is truncated: it has only {} bytes", start.size());
  if (start.starts_with(npy_magic)) return open_npy(std::move(file));
  if (start[brace] == '{') return open_safetensors(std::move(file));
  if (start.starts_with("PK")) return open_npz(std::move(file));
  if (start.starts_with("version https://git-lfs"))
    refuse("it is only Git LFS's pointer to the real file. Fetch that with git lfs pull");
  refuse(
      "it is not a .npy, .npz or .safetensors file, nor named .csv, .tsv or .json: it starts with "
      "{}",
      in_quotes(start, 16));
}

std::unique_ptr<Archive> open_any(const path& name) {
  std::string extension = name.extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  InputFile file(name);
  if (extension == ".csv" || extension == ".tsv") return open_csv(file, {});
  return extension == ".json" ? open_json(file) : open_by_contents(std::move(file));
}

std::map<std::string, Array> load_each(const io::Reader& reader, const path& file) {
  const std::vector<std::string> names = reader.names();
  std::uint64_t total = 0;
  for (const std::string& name : names)  // a bad header comes out first
    total = std::min(total + bytes_in(reader.spec(name)), std::uint64_t{1} << 62);
  if (!has_room_for_arrays(total))
    fail("load", file, fmt::format("out of memory: its arrays take {} bytes together", total));
  std::map<std::string, Array> arrays;
  for (const std::string& name : names) arrays.emplace(name, reader.load(name));
  return arrays;
}

// As in `3 arrays: "a", "b", "c"`.
std::string describe_contents(const std::vector<std::string>& names) {
  constexpr std::size_t most_listed = 8;
  std::string text = fmt::format("{} array{}", names.size(), names.size() == 1 ? "" : "s");
  for (std::size_t i = 0; i < std::min(names.size(), most_listed); ++i)
    text += (i == 0 ? ": " : ", ") + in_quotes(names[i]);
  return names.size() > most_listed ? text + " and others" : text;
}

template <class Result>
Result ask(const io::Reader& reader, const OpenFile& file, std::string_view name,
           Result (Archive::*question)(std::size_t) const) {
  try {
    const auto found = file.archive->numbers.find(name);
    if (found == file.archive->numbers.end())
      refuse("no array has that name. The file holds {}", describe_contents(reader.names()));
    return (*file.archive.*question)(found->second);
  } catch (const Refusal& reason) {
    fail(fmt::format("load {} from", in_quotes(name)), file.path, reason.what());
  }
}

std::vector<Member> members_of(const NamedLeaves& leaves) {
  if (leaves.first_number)
    refuse(
        "only arrays are saved, and {} is a C++ number. Make it an Array to save it, or a Static "
        "to "
        "leave it out",
        in_quotes(*leaves.first_number));
  std::vector<Member> members;
  std::set<std::string_view> names;
  for (const auto& [name, array] : leaves.arrays) {
    if (!names.insert(name).second) refuse("two arrays are named {}", in_quotes(name));
    if (!array.has_value())
      refuse("the Array {} is empty: it was default-constructed or moved from", in_quotes(name));
    members.push_back({name, ArrayBytes(array)});
  }
  return members;
}

void write(const path& target, const NamedLeaves& leaves, const io::SaveOptions& options) {
  const auto is = [&](std::string_view extension) { return target.native().ends_with(extension); };
  if (!is(".npy") && !is(".npz") && !is(".safetensors"))
    refuse("its name must end in .npy, .npz or .safetensors, which chooses the format");
  if (options.compress && !is(".npz")) refuse("only a .npz file can be compressed");
  if (!options.metadata.empty() && !is(".safetensors"))
    refuse("only a .safetensors file can hold metadata");

  const std::vector<Member> members = members_of(leaves);
  AtomicFile file(target);
  if (is(".npy"))
    write_npy(file, members);
  else if (is(".npz"))
    write_npz(file, members, options.compress);
  else
    write_safetensors(file, members, options.metadata);
  file.commit();
}

}  // namespace
}  // namespace files

void save_leaves(const std::filesystem::path& path, const NamedLeaves& leaves,
                 const io::SaveOptions& options, Location location) {
  const CallSite site(location);
  files::naming_file("save", path, [&] { files::write(path, leaves, options); });
}

}  // namespace detail

namespace io {

using namespace detail::files;
using detail::CallSite;

Reader::Reader(const std::filesystem::path& path, Location location) {
  const CallSite site(location);
  file_ = std::make_shared<detail::OpenFile>(
      detail::OpenFile{path, naming_file("load", path, [&] { return open_any(path); })});
}

Reader::Reader(const std::filesystem::path& path, const CsvOptions& options, Location location) {
  const CallSite site(location);
  file_ = std::make_shared<detail::OpenFile>(detail::OpenFile{
      path, naming_file("load", path, [&] { return open_csv(InputFile(path), options); })});
}

std::vector<std::string> Reader::names() const {
  std::vector<std::string> names;
  for (const auto& [name, number] : file_->archive->numbers) names.push_back(name);
  return names;
}

bool Reader::contains(std::string_view name) const {
  return file_->archive->numbers.contains(name);
}

Spec Reader::spec(std::string_view name, Location location) const {
  const CallSite site(location);
  return ask(*this, *file_, name, &Archive::spec);
}

Array Reader::load(std::string_view name, Location location) const {
  const CallSite site(location);
  return ask(*this, *file_, name, &Archive::load);
}

std::map<std::string, std::string> Reader::metadata() const { return file_->archive->metadata; }

std::vector<std::string> Reader::levels(std::string_view name, Location location) const {
  const CallSite site(location);
  return ask(*this, *file_, name, &Archive::levels);
}

Array load(const std::filesystem::path& path, Location location) {
  const CallSite site(location);
  const Reader reader(path);
  const std::vector<std::string> names = reader.names();
  if (names.size() != 1)
    fail("load", path,
         fmt::format("it holds {}. Name one, or use load_all", describe_contents(names)));
  return reader.load(names[0]);
}

Array load(const std::filesystem::path& path, std::string_view name, Location location) {
  return Reader(path, location).load(name, location);
}

std::map<std::string, Array> load_all(const std::filesystem::path& path, Location location) {
  const CallSite site(location);
  return load_each(Reader(path), path);
}

std::map<std::string, Array> load_all(const std::filesystem::path& path, const CsvOptions& options,
                                      Location location) {
  const CallSite site(location);
  return load_each(Reader(path, options), path);
}

void save(const std::filesystem::path& path,
          std::initializer_list<std::pair<std::string, Array>> arrays, const SaveOptions& options,
          Location location) {
  detail::save_leaves(path, {arrays}, options, location);
}

}  // namespace io
}  // namespace cotan
