// What a tree is: the one traversal from which flattening, filling and naming are all made.
#pragma once

#include <cotan/array.hpp>
#include <cotan/detail/function_ref.hpp>
#include <cotan/detail/reflect.hpp>

#include <array>
#include <tuple>

namespace cotan {
struct KeepDims;
template <class T>
struct Static;
namespace nn {
template <class T>
class Frozen;
}
}  // namespace cotan

namespace cotan::detail {

/// The way from the root to one part of a tree, as a list on the stack. The root has no parent.
struct Path {
  enum class Step : std::uint8_t { index, field, integer_key, string_key, other_key };

  const Path* parent = nullptr;
  Step step = Step::index;
  std::size_t number = 0;      // a position, an integer key, or the length of a string key
  const char* text = nullptr;  // a string key, or text that ends in a field's name
};

/// What may stand in a part of a tree.
enum class Role : std::uint8_t {
  any,
  differentiated,  // no floating-point numbers, as their gradients would be lost
  fixed,           // no arrays: this is a key, or inside a Static
};

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <class... Ts, template <class...> class Template>
inline constexpr bool is_a<Template<Ts...>, Template> = true;

template <class T>
inline constexpr bool is_std_array = false;
template <class T, std::size_t N>
inline constexpr bool is_std_array<std::array<T, N>> = true;

/// An Array, or a class that adds only its type to one.
template <class T>
concept Leaf = std::is_base_of_v<Array, T> && sizeof(T) == sizeof(Array);

/// `T`, or Array in place of a Tensor, for where a transform adds or removes axes.
template <class T>
using Unshaped = std::conditional_t<Leaf<std::remove_cvref_t<T>>, Array, T>;

/// A static value that is nothing but its bytes.
template <class T>
concept Bits =
    Number<T> || std::is_enum_v<T> || std::is_same_v<T, Dim> || std::is_same_v<T, KeepDims> ||
    (std::is_pointer_v<T> && std::is_function_v<std::remove_pointer_t<T>>);

template <class T>
concept TupleLike = is_a<T, std::pair> || is_a<T, std::tuple>;

// Containers are known by their members, so that no user pays for the headers of them all.
// The allocator tells them from views, whose copies would share their elements.
template <class T>
concept Container = is_std_array<T> || std::is_same_v<T, Shape> || requires(const T& container) {
  typename T::allocator_type;
  container.begin();
};
template <class T>
concept Keyed = Container<T> && requires { typename T::key_type; };
template <class T>
concept Map = Keyed<T> && requires { typename T::mapped_type; };
template <class T>
concept Unordered = Keyed<T> && requires { typename T::hasher; };

/// Apart from `walk`, so that it is reported once however many visitors meet the type.
template <class T>
void refuse_as_tree() {
  if constexpr (std::is_pointer_v<T>) {
    static_assert(never<T>,
                  "cotan: a raw pointer cannot be part of a tree, as changes behind it would go "
                  "unseen; use an Array, or the value that it points to");
  } else if constexpr (std::is_class_v<T> && std::is_aggregate_v<T>) {
    static_assert(never<T>,
                  "cotan: this struct is not a tree: it has a base class, a C array, a const, "
                  "reference or uncopyable member, or over 32 members; "
                  "give it `auto fields() { return std::tie(...); }`");
  } else {
    static_assert(never<T>,
                  "cotan: this type is not a tree; use an Array, a number, an enum, a string, or a "
                  "standard container, pair, tuple, optional or plain struct of those, "
                  "or give the class `auto fields() { return std::tie(...); }`");
  }
}

/// Shows `visitor` every part of `tree`, in a fixed order, through three members:
///   leaf(array, path)       an array
///   size(count, path)       how many entries a container or an optional has
///   bits(data, size, path)  a static value
/// Given the C++ type, what `size` and `bits` receive determines all of the tree but its leaves.
/// It may also have:
///   claim(part, path)       sees each part of a type that it takes, and returns true to skip it
///   number(path)            a C++ number that is no key, and is not inside a Static
template <Role role, class T, class Visitor>
void walk(const T& tree, Visitor& visitor, const Path& path);

template <Role role, class T, class Visitor>
void walk_struct(const T& tree, Visitor& visitor, const Path& path) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    detail::with_fields(tree, [&](const auto&... fields) {
      (detail::walk<role>(fields, visitor, {&path, Path::Step::field, I, field_spelling<T, I>}),
       ...);
    });
  }(std::make_index_sequence<field_count<T>>());
}

template <Role role, class T, class Visitor, std::size_t... I>
void walk_tuple(const T& tree, Visitor& visitor, const Path& path, std::index_sequence<I...>) {
  static_assert((std::is_same_v<std::tuple_element_t<I, T>,
                                std::remove_cvref_t<std::tuple_element_t<I, T>>> &&
                 ...),
                "cotan: a pair or tuple in a tree holds plain values, not references or const "
                "ones; use std::tuple{...} in place of std::tie");
  (detail::walk<role>(std::get<I>(tree), visitor, {&path, Path::Step::index, I}), ...);
}

template <class Result, class Class>
Class& declarer_of(Result (Class::*member)());

/// For a class that opts in. `fields()` need not be const: nothing is written to a const tree.
template <Role role, class T, class Visitor>
void walk_listed_fields(const T& tree, Visitor& visitor, const Path& path) {
  if constexpr (requires { detail::declarer_of(&T::fields); })
    static_assert(sizeof(T) == sizeof(detail::declarer_of(&T::fields)),
                  "cotan: this class adds members that the fields() of its base leaves out; hold "
                  "the base as a member, or give the class a fields() of its own");
  auto fields = const_cast<T&>(tree).fields();
  using Fields = decltype(fields);
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    static_assert((std::is_lvalue_reference_v<std::tuple_element_t<I, Fields>> && ...),
                  "cotan: fields() must return references to the members; use std::tie");
    if constexpr (requires { T::field_names; }) {
      static_assert(std::size(T::field_names) == sizeof...(I),
                    "cotan: field_names needs one name for each member in fields()");
      (detail::walk<role>(std::get<I>(fields), visitor,
                          {&path, Path::Step::field, I, T::field_names[I]}),
       ...);
    } else {
      (detail::walk<role>(std::get<I>(fields), visitor, {&path, Path::Step::index, I}), ...);
    }
  }(std::make_index_sequence<std::tuple_size_v<Fields>>());
}

template <class K>
Path path_to_key(const Path& parent, const K& key, std::size_t position) {
  if constexpr (std::is_same_v<K, std::string>)
    return {&parent, Path::Step::string_key, key.size(), key.data()};
  else if constexpr (std::is_integral_v<K> || std::is_enum_v<K>)
    return {&parent, Path::Step::integer_key, static_cast<std::size_t>(key)};
  else
    return {&parent, Path::Step::other_key, position};
}

template <Keyed T>
const typename T::key_type& key_of(const typename T::value_type& entry) {
  if constexpr (Map<T>)
    return entry.first;
  else
    return entry;
}

/// A stable sort, compiled once.
void sort_entries(std::span<const void*> entries, FunctionRef<bool(const void*, const void*)> less);

template <Role role, class T, class Visitor>
void walk_keyed(const T& tree, Visitor& visitor, const Path& path) {
  using Entry = typename T::value_type;
  std::size_t position = 0;
  const auto visit = [&](const Entry& entry) {
    const Path to_entry = detail::path_to_key(path, detail::key_of<T>(entry), position++);
    detail::walk<Role::fixed>(detail::key_of<T>(entry), visitor, to_entry);
    if constexpr (Map<T>) detail::walk<role>(entry.second, visitor, to_entry);
  };

  visitor.size(tree.size(), path);
  if constexpr (!Unordered<T>) {
    for (const Entry& entry : tree) visit(entry);
  } else if constexpr (requires(const typename T::key_type& key) { key < key ? 0 : 1; }) {
    SmallVector<const void*, 64> entries;
    for (const Entry& entry : tree) entries.push_back(&entry);
    sort_entries(entries, [](const void* a, const void* b) -> bool {
      return detail::key_of<T>(*static_cast<const Entry*>(a)) <
             detail::key_of<T>(*static_cast<const Entry*>(b));
    });
    for (const void* entry : entries) visit(*static_cast<const Entry*>(entry));
  } else {
    static_assert(never<T>,
                  "cotan: an unordered container in a tree is visited in the order of its keys; "
                  "give them an operator<");
  }
}

template <Role role, class T, class Visitor>
void walk_sequence(const T& tree, Visitor& visitor, const Path& path) {
  if constexpr (requires { tree.size(); }) {
    visitor.size(tree.size(), path);
  } else {
    std::size_t count = 0;
    for (auto at = tree.begin(); at != tree.end(); ++at) ++count;
    visitor.size(count, path);
  }
  std::size_t position = 0;
  for (const typename T::value_type& item : tree)
    detail::walk<role>(item, visitor, {&path, Path::Step::index, position++});
}

template <Role role, class T, class Visitor>
void walk(const T& tree, Visitor& visitor, const Path& path) {
  if constexpr (requires { visitor.claim(tree, path); })
    if (visitor.claim(tree, path)) return;
  if constexpr (requires {
                  requires Number<T> && role != Role::fixed;
                  visitor.number(path);
                })
    visitor.number(path);

  if constexpr (Leaf<T>) {
    static_assert(role != Role::fixed, "cotan: an Array cannot be a key, or be inside a Static");
    visitor.leaf(tree, path);
  } else if constexpr (Bits<T>) {
    static_assert(role != Role::differentiated || !std::is_floating_point_v<T>,
                  "cotan: a double in a differentiated argument would get no gradient; "
                  "make it an Array, or a Static<double> if it is a constant");
    constexpr bool is_padded_x87 =
        std::is_same_v<T, long double> && std::numeric_limits<long double>::digits == 64;
    visitor.bits(&tree, is_padded_x87 ? 10 : sizeof(T), path);
  } else if constexpr (requires { Adapter<T>::is_tree; }) {
    std::size_t position = 0;
    Adapter<T>::for_each_part(
        tree, [&](std::size_t count) { visitor.size(count, path); },
        [&](const auto& part) {
          detail::walk<role>(part, visitor, {&path, Path::Step::index, position++});
        });
  } else if constexpr (requires(T& object) { object.fields(); }) {
    detail::walk_listed_fields<role>(tree, visitor, path);
  } else if constexpr (is_a<T, Static>) {
    detail::walk<Role::fixed>(tree.value, visitor, path);
  } else if constexpr (is_a<T, std::basic_string>) {
    const std::size_t bytes = tree.size() * sizeof(tree[0]);
    visitor.bits(&bytes, sizeof bytes, path);
    visitor.bits(tree.data(), bytes, path);
  } else if constexpr (std::is_same_v<T, Axes>) {
    detail::walk<role>(tree.is_every(), visitor, path);
    detail::walk_sequence<role>(tree.list(), visitor, path);
  } else if constexpr (is_a<T, std::optional>) {
    visitor.size(tree.has_value(), path);
    if (tree.has_value()) detail::walk<role>(*tree, visitor, path);
  } else if constexpr (TupleLike<T>) {
    detail::walk_tuple<role>(tree, visitor, path, std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (Keyed<T>) {
    detail::walk_keyed<role>(tree, visitor, path);
  } else if constexpr (Container<T>) {
    detail::walk_sequence<role>(tree, visitor, path);
  } else if constexpr (std::is_empty_v<T>) {
    // Its type says all that there is to say.
  } else if constexpr (Reflectable<T>) {
    detail::walk_struct<role>(tree, visitor, path);
  } else {
    detail::refuse_as_tree<T>();
  }
}

}  // namespace cotan::detail
