// A model is a plain struct of layers and arrays. These make its weights, and keep some fixed.
#pragma once

#include <cotan/detail/layer.hpp>
#include <cotan/graph.hpp>

namespace cotan {
namespace detail {

bool has_weights(const NamedLeaves& layer);

/// A visitor that gives each layer a key of its own.
class LayerInitializer {
 public:
  explicit LayerInitializer(Key key) : key_(std::move(key)) {}

  template <class T>
    requires requires(T& layer, const Key& key) { layer.initialize(key); }
  bool claim(const T& layer, const Path& path) {
    if (is_in_frozen_ && !is_entering_ && has_weights(detail::named_leaves(layer))) return true;
    if constexpr (std::is_base_of_v<BuiltInLayer, T>) {
      if (!layer.has_sizes()) return true;
    } else {
      // A user's layer comes after those in it, so that it can change them.
      if (std::exchange(is_entering_, false)) return false;
      is_entering_ = true;
      detail::walk<Role::any>(layer, *this, path);
    }
    const_cast<T&>(layer).initialize(random::fold_in(key_, count_++));  // `init` owns the model
    return true;
  }
  template <class T>
  bool claim(const nn::Frozen<T>& part, const Path& path) {
    const bool outer = std::exchange(is_in_frozen_, true);
    detail::walk_listed_fields<Role::any>(part, *this, path);
    is_in_frozen_ = outer;
    return true;
  }
  void leaf(const Array& /*array*/, const Path& /*path*/) {}
  void size(std::size_t /*count*/, const Path& /*path*/) {}
  void bits(const void* /*data*/, std::size_t /*count*/, const Path& /*path*/) {}

 private:
  Key key_;
  int count_ = 0;
  bool is_entering_ = false, is_in_frozen_ = false;
};

void require_initialized(const NamedLeaves& leaves);
Array without_gradient(const Array& leaf);

}  // namespace detail

namespace nn {

/// `model`, with new weights in each layer that is not Frozen with its own. A struct of your own
/// with a member `void initialize(const Key&)` is a layer too, and that runs after those of the
/// layers in it.
template <class Model>
[[nodiscard]] Model init(const Key& key, Model model = {},
                         Location location = Location::current()) {
  const detail::CallSite site(location);
  detail::LayerInitializer initializer(key);
  detail::walk<detail::Role::any>(model, initializer, {});
  detail::require_initialized(detail::named_leaves(model));
  return model;
}

/// As `init`, but the weights have only their types and take no memory, until `io::load_into`.
/// Its floats have `dtype`, if that is given.
template <class Model>
[[nodiscard]] Model skeleton(const Model& model = {}, std::optional<DType> dtype = {},
                             Location location = Location::current()) {
  const auto converted = [&](const Array& x) {
    return dtype && is_floating(x.dtype()) ? x.astype(*dtype) : x;
  };
  const auto make = [&] { return tree_map(converted, nn::init(random::key(0), model, location)); };
  return detail::record(make, location).result;
}

/// A part of a model that does not train: its gradient is zero, and optimisers pass over it. It is
/// still saved and loaded, under the same paths as without this wrapper.
template <class T>
class Frozen {
 public:
  Frozen() = default;
  Frozen(T value) : value_(std::move(value)) {}

  /// A copy, through which no gradient flows.
  [[nodiscard]] T get() const { return tree_map(detail::without_gradient, value_); }
  /// Calls that copy. Gradients still reach its arguments.
  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const
      -> decltype(std::declval<const T&>()(arguments...)) {
    return get()(arguments...);
  }

  auto fields() { return std::tie(value_); }
  static constexpr const char* field_names[] = {""};

 private:
  T value_;
};

}  // namespace nn
}  // namespace cotan
