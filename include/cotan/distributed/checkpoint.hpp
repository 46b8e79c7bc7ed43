// Checkpoints that many ranks write, and any other number reads.
#pragma once

#include <cotan/detail/named_leaves.hpp>
#include <cotan/distributed/communicator.hpp>

#include <filesystem>
#include <map>

namespace cotan::distributed {
namespace impl {

/// Lists a tree's arrays, with each Sharded under its own path.
struct SavedLeaves : detail::NamedLeaves {
  std::map<std::size_t, Sharded> shards = {};  // by position

  template <class Tree>
  static SavedLeaves of(const Tree& tree) {
    SavedLeaves leaves;
    detail::walk<detail::Role::any>(tree, leaves, {});
    return leaves;
  }

  bool claim(const Sharded& part, const detail::Path& path) {
    shards[arrays.size()] = part;
    leaf(part.local, path);
    return true;
  }
};

void save(const Communicator& ranks, const std::filesystem::path& folder, const SavedLeaves& leaves,
          Location location);
std::vector<Array> load(const Communicator& ranks, const std::filesystem::path& folder,
                        const SavedLeaves& wanted, Location location);

}  // namespace impl

/// Replaces the checkpoint in a folder that all ranks can see, wholly or not at all. Each writes
/// its part of every Sharded. All other arrays must be equal on every rank.
template <class Tree>
void save(const Communicator& ranks, const std::filesystem::path& folder, const Tree& tree,
          Location location = Location::current()) {
  impl::save(ranks, folder, impl::SavedLeaves::of(tree), location);
}

/// Whether the folder holds a checkpoint. Every rank gets the same answer.
[[nodiscard]] bool has_checkpoint(const Communicator& ranks, const std::filesystem::path& folder,
                                  Location location = Location::current());

/// As `io::load_into`, from such a folder or from a file of `io::save`. Any array may be sharded
/// otherwise than when it was saved, or not at all. If one rank fails, all do, and no tree changes.
template <class Tree>
void load_into(const Communicator& ranks, const std::filesystem::path& folder, Tree& tree,
               Location location = Location::current()) {
  std::vector<Array> loaded = impl::load(ranks, folder, impl::SavedLeaves::of(tree), location);
  detail::fill(loaded, tree);
}

}  // namespace cotan::distributed
