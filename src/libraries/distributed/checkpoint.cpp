// Each save writes parts under a new generation's names, and then replaces the index, which is the
// one step that commits it. docs/distributed.md has the format.
#include "libraries/distributed/exchanges.hpp"

#include <cotan/distributed/checkpoint.hpp>
#include <cotan/io.hpp>

#include <fmt/ranges.h>

#include <charconv>
#include <set>

namespace cotan::distributed {
namespace impl {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t format_version = 1;
constexpr const char* index_name = "index.safetensors";
constexpr std::string_view axis_prefix = "axis:";

std::string part_name(std::int64_t generation, std::int64_t rank) {
  return fmt::format("part-{}-{}.safetensors", generation, rank);
}

// The parts in a folder, by generation.
std::multimap<std::int64_t, fs::path> parts_in(const fs::path& folder) {
  std::multimap<std::int64_t, fs::path> parts;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    long generation = 0, rank = 0;
    if (std::sscanf(name.c_str(), "part-%15ld-%9ld", &generation, &rank) == 2 &&
        name == part_name(generation, rank))
      parts.emplace(generation, entry.path());
  }
  return parts;
}

class Checkpoint {
 public:
  explicit Checkpoint(const fs::path& path)
      : folder_(path), index_(is_directory(path) ? path / index_name : path) {
    for (const std::string& name : index_.names()) specs[name] = index_.spec(name);
    if (!is_directory(path)) return;
    if (number("version") != format_version)
      fail("it has version {} of the format, and this cotan reads only {}", number("version"),
           format_version);
    if (number("ranks") < 1) fail("its index has no ranks");
    // All of them, as a rank reads only some, and it bounds the loops over them.
    for (std::int64_t rank = 0; rank < number("ranks"); ++rank)
      if (const std::string name = part_name(number("generation"), rank); !exists(path / name))
        fail("its index lists {} parts, and {} is missing", number("ranks"), name);
    for (const auto& [key, text] : metadata_)
      if (key.starts_with(axis_prefix)) add_sharded(key.substr(axis_prefix.size()));
  }

  std::map<std::string, Spec> specs;  // of the whole arrays

  /// Reads only the parts that hold some of it.
  Array load(const std::string& name, const Sharded* layout, Share own) {
    const auto trimmed = [&](const Array& x, Share part) {
      return layout != nullptr ? part_along(x, layout->axis, part) : x;
    };
    if (index_.contains(name)) return trimmed(index_.load(name).reshape(specs[name].shape), own);
    const std::int64_t axis = axis_of(name), ranks = number("ranks");
    const bool is_aligned = layout != nullptr && layout->axis == axis;
    List pieces;
    for (std::int64_t rank = 0; rank < ranks; ++rank) {
      const Share saved = share_of(specs[name].shape[axis], rank, ranks);
      const auto within = [&](std::int64_t at) {
        return std::clamp(at, saved.begin, saved.end) - saved.begin;
      };
      const Share wanted = is_aligned ? Share{within(own.begin), within(own.end)} : own;
      Spec expected = specs[name];
      expected.shape[axis] = saved.size();
      if (is_aligned && wanted.size() == 0) continue;
      const io::Reader& reader = part(rank);
      if (reader.spec(name) != expected)
        fail("the part of {:?} from rank {} is {}, and should be {}", name, rank,
             to_string(reader.spec(name)), to_string(expected));
      pieces.push_back(trimmed(reader.load(name), wanted));
    }
    return pieces.empty() ? layout->local : concatenate(pieces, axis);
  }

 private:
  [[nodiscard]] std::int64_t number(const std::string& key) const {
    const std::string text = metadata_.contains(key) ? metadata_.at(key) : "";
    std::int64_t value = -1;
    if (std::from_chars(text.data(), text.data() + text.size(), value).ptr !=
            text.data() + text.size() ||
        value < 0)
      fail("its index has no number for {:?}", key);
    return value;
  }
  [[nodiscard]] std::int64_t axis_of(const std::string& name) const {
    return number(std::string(axis_prefix) + name);
  }

  // One at a time, as there may be more parts than a process can have open.
  const io::Reader& part(std::int64_t rank) {
    if (!open_ || open_->first != rank)
      open_.emplace(rank, io::Reader(folder_ / part_name(number("generation"), rank)));
    return open_->second;
  }

  void add_sharded(const std::string& name) {
    Spec spec = part(0).spec(name);
    if (std::cmp_greater_equal(axis_of(name), spec.shape.size()))
      fail("its index gives {:?} an axis that it lacks", name);
    spec.shape[axis_of(name)] = number("length:" + name);
    specs[name] = spec;
  }

  fs::path folder_;
  io::Reader index_;
  std::map<std::string, std::string> metadata_ = index_.metadata();
  std::optional<std::pair<std::int64_t, io::Reader>> open_;
};

const Sharded* layout_of(const SavedLeaves& leaves, std::size_t i) {
  return leaves.shards.contains(i) ? &leaves.shards.at(i) : nullptr;
}

Spec whole_spec(const SavedLeaves& leaves, std::size_t i) {
  Spec spec = spec_of(leaves.arrays[i].second);
  if (const Sharded* layout = layout_of(leaves, i)) spec.shape[layout->axis] = layout->length;
  return spec;
}

void require_sound(const Communicator& ranks, const SavedLeaves& leaves) {
  std::set<std::string_view> names;
  for (const auto& [name, leaf] : leaves.arrays) {
    if (!leaf.has_value()) fail("the Array {:?} is empty", name);
    if (!names.insert(name).second) fail("two arrays of the tree are named {:?}", name);
  }
  for (const auto& [position, share] : leaves.shards) require_own_share(ranks, share);
}

// The moments of a scalar are sharded as a vector of one.
void require_fit(Checkpoint& checkpoint, const SavedLeaves& wanted) {
  std::vector<std::string> faults;
  std::map<std::string, Spec> left = checkpoint.specs;
  for (std::size_t i = 0; i < wanted.arrays.size(); ++i) {
    const std::string& name = wanted.arrays[i].first;
    const Spec spec = whole_spec(wanted, i);
    const auto saved = left.extract(name);
    if (!saved) {
      faults.push_back(fmt::format("missing: {:?}", name));
      continue;
    }
    const auto& [dtype, shape, weak] = saved.mapped();
    const bool is_single =
        shape.size() + spec.shape.size() == 1 && shape.count() * spec.shape.count() == 1;
    if (is_single && shape.empty()) checkpoint.specs[name].shape = spec.shape;
    if ((shape != spec.shape && !is_single) || (dtype != spec.dtype && !is_floating(spec.dtype)))
      faults.push_back(fmt::format("misshapen: {:?} is {}, but the saved one is {}", name,
                                   to_string(spec), to_string(saved.mapped())));
  }
  for (const auto& [name, spec] : left) faults.push_back(fmt::format("extra: {:?}", name));
  if (!faults.empty()) fail("it does not fit the tree\n  {}", fmt::join(faults, "\n  "));
}

}  // namespace

void save(const Communicator& ranks, const fs::path& folder, const SavedLeaves& leaves,
          Location location) {
  const CallSite site(location);
  const std::string call = fmt::format("saving {:?}", folder.native());
  std::int64_t generation = 0;
  all_or_none(ranks, call, [&] {
    require_sound(ranks, leaves);
    if (leaves.first_number)
      fail("{:?} is a C++ number, which a file would lose. Make it an Array", *leaves.first_number);
    if (ranks.rank() != 0) return;
    create_directories(folder);
    const auto parts = parts_in(folder);
    generation = parts.empty() ? 1 : parts.rbegin()->first + 1;
  });
  generation = std::stoll(gather_texts(ranks, call, std::to_string(generation))[0]);

  std::map<std::string, Array> whole, own;
  io::SaveOptions index{.metadata = {{"version", std::to_string(format_version)},
                                     {"generation", std::to_string(generation)},
                                     {"ranks", std::to_string(ranks.size())}}};
  for (std::size_t i = 0; i < leaves.arrays.size(); ++i) {
    const auto& [name, leaf] = leaves.arrays[i];
    const Sharded* layout = layout_of(leaves, i);
    (layout != nullptr ? own : whole)[name] = leaf;
    if (layout == nullptr) {
      bind_require_same(Access::group(ranks), fmt::format("saving the unsharded {:?}", name),
                        {leaf});
      continue;
    }
    (void)gather_texts(ranks,
                       fmt::format("saving {:?}, {} sharded along axis {}", name,
                                   to_string(whole_spec(leaves, i)), layout->axis),
                       "");
    index.metadata[std::string(axis_prefix) + name] = std::to_string(layout->axis);
    index.metadata["length:" + name] = std::to_string(layout->length);
  }

  all_or_none(ranks, call, [&] { io::save(folder / part_name(generation, ranks.rank()), own); });
  all_or_none(ranks, call, [&] {
    if (ranks.rank() != 0) return;
    const auto parts = parts_in(folder);
    if (std::cmp_not_equal(parts.count(generation), ranks.size()))
      fail("it sees {} of the {} parts. The folder must be one that all ranks share",
           parts.count(generation), ranks.size());
    io::save(folder / index_name, whole, index);
    std::error_code ignored;  // the next save will try again
    for (const auto& [number, path] : parts)
      if (number != generation) remove(path, ignored);
  });
}

std::vector<Array> load(const Communicator& ranks, const fs::path& folder,
                        const SavedLeaves& wanted, Location location) {
  const CallSite site(location);
  List loaded;
  all_or_none(ranks, fmt::format("loading {:?}", folder.native()), [&] {
    require_sound(ranks, wanted);
    const DefaultDevice host(cpu());
    Checkpoint checkpoint(folder);
    require_fit(checkpoint, wanted);
    for (std::size_t i = 0; i < wanted.arrays.size(); ++i) {
      const auto& [name, old] = wanted.arrays[i];
      const Sharded* layout = layout_of(wanted, i);
      const Array x = checkpoint.load(name, layout, ranks.share_of(layout ? layout->length : 0));
      loaded.push_back(x.reshape(old.shape()).astype(old.dtype()).to(old.device()));
    }
  });
  return loaded;
}

}  // namespace impl

bool has_checkpoint(const Communicator& ranks, const std::filesystem::path& folder,
                    Location location) {
  const impl::CallSite site(location);
  bool is_there = false;
  impl::all_or_none(ranks, "has_checkpoint", [&] { is_there = exists(folder / impl::index_name); });
  return !impl::gather_texts(ranks, "has_checkpoint", is_there ? "yes" : "")[0].empty();
}

}  // namespace cotan::distributed
