// Matches the arrays of a checkpoint to those of a tree. Nothing is read until all of them fit.
#include "libraries/io/file.hpp"
#include "libraries/io/refusal.hpp"

#include <cotan/device.hpp>
#include <cotan/io.hpp>
#include <cotan/rearrange.hpp>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace cotan::detail {
namespace files {
namespace {

constexpr std::uint64_t longest_index = 64 << 20;

// The file that holds each array.
using Checkpoint = std::map<std::string, io::Reader>;

Checkpoint open_shards(const std::filesystem::path& index) {
  const InputFile file(index);
  if (file.size() > longest_index) refuse("an index may have at most {} bytes", longest_index);
  const auto json = nlohmann::json::parse(file.text(0, file.size()), nullptr, false);
  if (!json.contains("weight_map") || !json["weight_map"].is_object())
    refuse("it is not JSON with a \"weight_map\"");

  std::map<std::string, io::Reader> shards;
  Checkpoint checkpoint;
  for (const auto& [name, value] : json["weight_map"].items()) {
    const std::string shard = value.is_string() ? value.get<std::string>() : "";
    if (shard.empty() || shard.find_first_of({'/', '\0'}) != std::string::npos)
      refuse("the shard of {} is not the name of a file beside the index", in_quotes(name));
    const io::Reader& reader = shards.try_emplace(shard, index.parent_path() / shard).first->second;
    if (!reader.contains(name)) refuse("its shard {} lacks {}", in_quotes(shard), in_quotes(name));
    checkpoint.emplace(name, reader);
  }
  return checkpoint;
}

Checkpoint open_checkpoint(std::filesystem::path source) {
  if (std::error_code unknown; is_directory(source, unknown)) {
    const std::filesystem::path index = source / "model.safetensors.index.json";
    source = exists(index, unknown) ? index : source / "model.safetensors";
  }
  if (source.extension() == ".json") return open_shards(source);
  const io::Reader reader(source);
  Checkpoint checkpoint;
  for (const std::string& name : reader.names()) checkpoint.emplace(name, reader);
  return checkpoint;
}

class Matching {
 public:
  Matching(const Checkpoint& checkpoint, const NamedLeaves& wanted, const io::LoadOptions& options)
      : wanted_(wanted), options_(options), sources_(wanted.arrays.size()) {
    std::map<std::string_view, std::size_t> positions;
    for (const auto& [name, leaf] : wanted.arrays) {
      if (!leaf.has_value())
        refuse("the Array {} is empty, so its shape is unknown. Use nn::init or nn::skeleton first",
               in_quotes(name));
      if (!positions.emplace(name, positions.size()).second)
        refuse("two arrays of the tree are named {}", in_quotes(name));
    }
    for (const auto& entry : checkpoint) {
      const std::string place = options.rename ? options.rename(entry.first) : entry.first;
      if (const auto found = positions.find(place); found != positions.end())
        match(entry, found->second);
      else if (!place.empty())
        report.extra.push_back(entry.first);
    }
    for (std::size_t i = 0; i < sources_.size(); ++i)
      if (sources_[i] == nullptr) report.missing.push_back(wanted.arrays[i].first);
    require_fit();
  }

  Array load(std::size_t i) const {
    const auto& [place, old] = wanted_.arrays[i];
    if (sources_[i] == nullptr) return old;
    const DefaultDevice host(cpu());
    const Array stored = sources_[i]->second.load(sources_[i]->first);
    return (is_transposed(place) ? stored.T() : stored).astype(old.dtype());
  }

  io::LoadReport report;

 private:
  [[nodiscard]] bool is_transposed(const std::string& place) const {
    return options_.transpose && options_.transpose(place);
  }

  void match(const Checkpoint::value_type& entry, std::size_t position) {
    const auto& [place, leaf] = wanted_.arrays[position];
    if (const auto* other = std::exchange(sources_[position], &entry))
      faults_.push_back(fmt::format("repeated: both {} and {} are renamed to {}",
                                    in_quotes(other->first), in_quotes(entry.first),
                                    in_quotes(place)));
    Spec stored = entry.second.spec(entry.first);
    if (is_transposed(place)) std::ranges::reverse(stored.shape);
    if (stored.shape != leaf.shape() ||
        (stored.dtype != leaf.dtype() && !is_floating(leaf.dtype())))
      faults_.push_back(fmt::format("misshapen: {} is {}, but the file's{} is {}", in_quotes(place),
                                    to_string(Spec{leaf.dtype(), leaf.shape()}),
                                    is_transposed(place) ? ", transposed," : "",
                                    to_string(stored)));
  }

  void require_fit() {
    if (options_.strict) {
      for (const std::string& place : report.missing)
        faults_.push_back("missing: " + in_quotes(place));
      for (const std::string& name : report.extra) faults_.push_back("extra: " + in_quotes(name));
    }
    if (!faults_.empty())
      refuse("it does not fit the tree. See the options .rename, .transpose and .strict\n  {}",
             fmt::join(faults_, "\n  "));
  }

  const NamedLeaves& wanted_;
  const io::LoadOptions& options_;
  std::vector<const Checkpoint::value_type*> sources_;  // for each leaf
  std::vector<std::string> faults_;
};

}  // namespace
}  // namespace files

io::LoadReport load_leaves(const std::filesystem::path& path, const NamedLeaves& wanted,
                           const io::LoadOptions& options, Leaves& loaded, Location location) {
  const CallSite site(location);
  try {
    const files::Checkpoint checkpoint = files::open_checkpoint(path);
    const files::Matching matching(checkpoint, wanted, options);
    for (std::size_t i = 0; i < wanted.arrays.size(); ++i)
      loaded.push_back(matching.load(i).to(wanted.arrays[i].second.device()));
    return matching.report;
  } catch (const files::Refusal& reason) {
    throw Error(
        fmt::format("cannot load {}: {}", files::in_quotes(path.native(), 4096), reason.what()));
  }
}

}  // namespace cotan::detail
