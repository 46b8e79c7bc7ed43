// The arrays of a tree, under the names that they have in a file.
#pragma once

#include <cotan/detail/walk.hpp>

namespace cotan::detail {

/// A visitor for `walk`. A name is the fields, keys and positions of a path, joined by dots.
struct NamedLeaves {
  /// For a tree that is one array. NumPy calls its first unnamed array this.
  static constexpr std::string_view root_name = "arr_0";

  std::vector<std::pair<std::string, Array>> arrays = {};
  std::optional<std::string> first_number = {};  // where there is one that a file would lose

  void leaf(const Array& array, const Path& path);
  void number(const Path& path);
  void size(std::size_t /*count*/, const Path& /*path*/) {}
  void bits(const void* /*data*/, std::size_t /*count*/, const Path& /*path*/) {}
};

template <class Tree>
NamedLeaves named_leaves(const Tree& tree) {
  NamedLeaves leaves;
  detail::walk<Role::any>(tree, leaves, {});
  return leaves;
}

}  // namespace cotan::detail
