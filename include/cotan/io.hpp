// Arrays in .npy, .npz and .safetensors files, and data in CSV and JSON. docs/files.md and
// docs/data.md have the rules and the limits.
#pragma once

#include <cotan/detail/flatten.hpp>
#include <cotan/detail/named_leaves.hpp>
#include <cotan/graph.hpp>

#include <filesystem>
#include <functional>
#include <map>
#include <memory>

namespace cotan {
namespace detail {
struct OpenFile;
}

namespace io {

/// How to read a CSV file. What is left out is found from its contents.
struct CsvOptions {
  detail::NamedOnly named_only = {};
  std::optional<char> separator = {};
  std::optional<char> decimal = {};              // '.' or ','; the other then groups thousands
  std::optional<std::int64_t> header_line = {};  // counting from 1
  std::vector<std::string> missing = {};         // more ways to write a missing value
  std::vector<std::string> text = {};            // columns that are factors, whatever they hold
};

/// An open file. Of a binary one, only the headers have been read. Copies and threads may share it.
class Reader {
 public:
  /// A binary format is found from the contents, and CSV and JSON from the extension. The array of
  /// a .npy file is called "arr_0".
  explicit Reader(const std::filesystem::path& path, Location location = Location::current());
  /// Reads it as CSV, whatever its name.
  Reader(const std::filesystem::path& path, const CsvOptions& options,
         Location location = Location::current());
  Reader(const Reader&) = default;
  Reader& operator=(const Reader&) = default;

  /// The names of the arrays, sorted.
  [[nodiscard]] std::vector<std::string> names() const;
  /// Whether an array has this name.
  [[nodiscard]] bool contains(std::string_view name) const;
  /// An array's dtype and shape, without reading its elements.
  [[nodiscard]] Spec spec(std::string_view name, Location location = Location::current()) const;
  /// Reads one array, onto the default device.
  Array load(std::string_view name, Location location = Location::current()) const;
  /// The text that a .safetensors file holds beside its arrays. The other formats have none.
  [[nodiscard]] std::map<std::string, std::string> metadata() const;
  /// For a CSV column of text, what each of its codes stands for. For any other array, nothing.
  [[nodiscard]] std::vector<std::string> levels(std::string_view name,
                                                Location location = Location::current()) const;

 private:
  std::shared_ptr<const detail::OpenFile> file_;
};

/// The array of a file that holds just one, as a .npy file does.
Array load(const std::filesystem::path& path, Location location = Location::current());
/// One array of a file, without reading the others.
Array load(const std::filesystem::path& path, std::string_view name,
           Location location = Location::current());
/// Every array of a file, by name.
[[nodiscard]] std::map<std::string, Array> load_all(const std::filesystem::path& path,
                                                    Location location = Location::current());
/// Every column of a CSV file.
[[nodiscard]] std::map<std::string, Array> load_all(const std::filesystem::path& path,
                                                    const CsvOptions& options,
                                                    Location location = Location::current());

struct SaveOptions {
  detail::NamedOnly named_only = {};
  bool compress = false;                             // only for .npz
  std::map<std::string, std::string> metadata = {};  // only for .safetensors
};

struct LoadOptions {
  detail::NamedOnly named_only = {};
  /// If false, the file may lack some of the tree's arrays, and hold others.
  bool strict = true;
  /// From a name in the file to a path in the tree. An empty one leaves that array out.
  std::function<std::string(std::string name)> rename = {};
  /// Whether the file holds the array at this path with its axes reversed.
  std::function<bool(const std::string& path)> transpose = {};
};

/// What a load that is not strict passed over.
struct LoadReport {
  std::vector<std::string> missing;  // paths in the tree
  std::vector<std::string> extra;    // names in the file
};

}  // namespace io

namespace detail {
/// Gives the new leaves in `loaded`.
io::LoadReport load_leaves(const std::filesystem::path& path, const NamedLeaves& wanted,
                           const io::LoadOptions& options, Leaves& loaded, Location location);
void save_leaves(const std::filesystem::path& path, const NamedLeaves& leaves,
                 const io::SaveOptions& options, Location location);
}  // namespace detail

namespace io {

/// Replaces a file, wholly or not at all, in the format that its extension names. The arrays of a
/// tree are named by their paths, as in "layers.0.weight", and an array by itself is "arr_0".
template <class Tree>
void save(const std::filesystem::path& path, const Tree& tree, const SaveOptions& options = {},
          Location location = Location::current()) {
  const detail::NamedLeaves leaves = detail::named_leaves(tree);
  detail::save_leaves(path, leaves, options, location);
}

/// Replaces each array of `tree` with the one saved under its path, in the dtype and on the device
/// of the old one. `path` is a file, the JSON index of a sharded one, or a model's folder. An Error
/// lists all that does not fit, and leaves `tree` as it was.
template <class Tree>
LoadReport load_into(const std::filesystem::path& path, Tree& tree, const LoadOptions& options = {},
                     Location location = Location::current()) {
  const detail::NamedLeaves wanted = detail::named_leaves(tree);
  detail::Leaves loaded;
  LoadReport report = detail::load_leaves(path, wanted, options, loaded, location);
  detail::fill(loaded, tree);
  return report;
}

/// Saves a list: `save(path, {{"weight", w}, {"bias", b}})`.
void save(const std::filesystem::path& path,
          std::initializer_list<std::pair<std::string, Array>> arrays,
          const SaveOptions& options = {}, Location location = Location::current());

/// Replaces a file, wholly or not at all, with a traced program and the arrays that it captured.
void save_program(const std::filesystem::path& path, const Graph& graph,
                  Location location = Location::current());
/// A file that is truncated, altered or from a later release is an Error.
Graph load_program(const std::filesystem::path& path, Location location = Location::current());

}  // namespace io
}  // namespace cotan
