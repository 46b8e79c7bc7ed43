// Taking a tree apart, filling it with new leaves, and naming its parts.
#pragma once

#include <cotan/detail/transforms.hpp>
#include <cotan/detail/walk.hpp>

namespace cotan::detail {

using Leaves = SmallVector<Array, 32>;

/// Appends a tree's leaves, and where asked, its structure and the addresses of its handles.
struct Flattener {
  Leaves& leaves;
  Structure* structure = nullptr;
  SmallVector<Array*, 32>* handles = nullptr;  // only for a tree that is not const
  NamedTensors* named = nullptr;

  template <Leaf T>
    requires(T::has_names)
  bool claim(const T& /*tensor*/, const Path& /*path*/) {
    if (named != nullptr) named->push_back({leaves.size(), T::extents.at, T::extents.rank});
    return false;
  }

  void leaf(const Array& array, const Path& /*path*/) {
    leaves.push_back(array);
    if (handles != nullptr) handles->push_back(const_cast<Array*>(&array));
  }
  void size(std::size_t count, const Path& path) { bits(&count, sizeof count, path); }
  void bits(const void* data, std::size_t count, const Path& /*path*/) {
    if (structure != nullptr) structure->append({static_cast<const char*>(data), count});
  }
};

template <Role role = Role::any, class T>
void flatten(const T& tree, Flattener into) {
  detail::walk<role>(tree, into, {});
}

/// Flattens what is to be differentiated. A frozen array that holds no floats is set aside, and a
/// number stands in its place.
struct PrimalFlattener : Flattener {
  std::vector<std::pair<std::size_t, Array>> set_aside = {};

  template <class T>
  bool claim(const nn::Frozen<T>& part, const Path& path) {
    const std::size_t first = leaves.size();
    detail::walk<Role::any>(part, static_cast<Flattener&>(*this), path);
    for (std::size_t i = first; i < leaves.size(); ++i)
      if (leaves[i].has_value() && !is_floating(leaves[i].dtype()))
        set_aside.emplace_back(i, std::exchange(leaves[i], 0.0));
    return true;
  }
};

struct Filler {
  Array* next;

  void leaf(const Array& array, const Path& /*path*/) {
    const_cast<Array&>(array) = std::move(*next++);  // `fill` takes no const tree
  }
  void size(std::size_t /*count*/, const Path& /*path*/) {}
  void bits(const void* /*data*/, std::size_t /*count*/, const Path& /*path*/) {}
};

/// Moves `leaves` into the trees, in order.
template <class... Trees>
  requires(!std::is_const_v<Trees> && ...)
void fill(std::span<Array> leaves, Trees&... trees) {
  [[maybe_unused]] Filler filler{leaves.data()};
  (detail::walk<Role::any>(trees, filler, {}), ...);
}

/// Finds where a leaf, or a byte of the Structure, came from. Only errors and warnings need it.
class Locator {
 public:
  enum class Unit : std::uint8_t { leaf, byte };
  struct Place {
    std::size_t root = 0;              // which of the trees that were searched
    std::string path;                  // as in ".layers[1].weight"
    std::optional<std::size_t> count;  // the size, if the byte is part of one
  };

  Locator(Unit unit, std::size_t position) : unit_(unit), position_(position) {}

  /// Trees count as if they were flattened one after the other.
  template <class T>
  void search(const T& tree, std::size_t root) {
    root_ = root;
    detail::walk<Role::any>(tree, *this, {});
  }
  [[nodiscard]] const Place& place() const { return place_; }
  /// As in "argument 0.layers[1].weight".
  [[nodiscard]] std::string argument_name() const;

  void leaf(const Array& array, const Path& path);
  void size(std::size_t count, const Path& path);
  void bits(const void* data, std::size_t count, const Path& path);

 private:
  bool advance(Unit unit, std::size_t count, const Path& path);

  Unit unit_;
  std::size_t position_;
  std::size_t passed_ = 0;
  std::size_t root_ = 0;
  Place place_;
};

/// Throws unless the trees of `tree_map` have one structure. `search` gives tree `i` to a Locator.
void require_same_structure(std::span<const Structure> structures,
                            FunctionRef<void(Locator&, std::size_t)> search, Location location);

}  // namespace cotan::detail
