// vmap: from a function of one example to a function of a batch.
#pragma once

#include <cotan/detail/any_tree.hpp>

namespace cotan {

/// The axis that holds the batch, or `none`: one for every tree, or a braced list of one for each.
class BatchAxes {
 public:
  struct Axis {
    std::optional<std::int64_t> position;

    Axis(None /*unmapped*/) {}
    template <detail::Integer T>
    Axis(T axis) : position(static_cast<std::int64_t>(axis)) {}
  };

  template <class T>
    requires(detail::Integer<T> || std::same_as<T, None>)
  BatchAxes(T axis) : list_{Axis(axis)}, is_shared_(true) {}
  BatchAxes(std::initializer_list<Axis> axes) : list_(axes) {}

  [[nodiscard]] bool is_shared() const { return is_shared_; }
  [[nodiscard]] std::span<const Axis> list() const { return list_; }

 private:
  detail::SmallVector<Axis, 4> list_;
  bool is_shared_ = false;
};

struct VmapOptions {
  detail::NamedOnly named_only = {};
  BatchAxes in = 0;   // a list goes by argument; one with `none` is the same for every lane
  BatchAxes out = 0;  // a list goes by entry of a pair or tuple
  std::optional<std::int64_t> chunk = {};  // to bound memory, run at most this many lanes at once
};

namespace detail {

Trees vmap_trees(TreeFunction f, const Trees& arguments, const VmapOptions& options,
                 Location location);

template <template <class...> class List, class... Ts>
List<Unshaped<Ts>...> unshaped(List<Ts...> types);

/// What `vmap` returns.
template <class F>
class [[nodiscard]] Mapped {
 public:
  Mapped(F f, VmapOptions options, Location location)
      : function_(std::move(f)), options_(std::move(options)), location_(location) {}

  template <class... Arguments>
  [[nodiscard]] auto operator()(const Arguments&... arguments) const {
    return run(decltype(detail::unshaped(HeldTypes<F, Arguments...>()))(), arguments...);
  }

 private:
  template <class... Ts, class... Arguments>
  auto run(Types<Ts...> /*held*/, const Arguments&... arguments) const {
    using Result = ResultOf<F, Ts...>;
    const Trees trees{detail::erase_as<Ts>(arguments, location_)...};
    if constexpr (TupleLike<Result>) {
      return run_by_entry<Ts...>(trees, std::type_identity<Result>());
    } else {
      const auto f = [&](const Trees& lane) {
        return Trees{detail::erase_as<Unshaped<Result>>(
            detail::call_on<Ts...>(function_, lane, location_), location_)};
      };
      return detail::vmap_trees(f, trees, options_, location_)[0].template as<Unshaped<Result>>();
    }
  }

  /// Each entry of a pair or tuple may have an axis of its own.
  template <class... Ts, template <class...> class Tuple, class... Entries>
  auto run_by_entry(const Trees& trees, std::type_identity<Tuple<Entries...>> /*result*/) const {
    const auto f = [&](const Trees& lane) {
      return detail::erase_entries<Unshaped<Entries>...>(
          detail::call_on<Ts...>(function_, lane, location_), location_);
    };
    const Trees results = detail::vmap_trees(f, trees, options_, location_);
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return Tuple<Unshaped<Entries>...>(results[I].as<Unshaped<Entries>>()...);
    }(std::index_sequence_for<Entries...>());
  }

  mutable F function_;  // it may be a mutable lambda
  VmapOptions options_;
  Location location_;
};

template <class F>
struct Signature<Mapped<F>> {
  using Parameters = decltype(detail::unshaped(ParametersOf<F>()));
};

}  // namespace detail

/// `f` applied to each slice of its arguments along an axis, with the results stacked. `f` is
/// traced once, and each of its ops then works on the whole batch. Arguments convert as for `jit`.
template <class F = Array (*)(Operand)>
detail::Mapped<F> vmap(F f, VmapOptions options = {}, Location location = Location::current()) {
  return {std::move(f), std::move(options), location};
}
template <class F = detail::BinaryOp>
detail::Mapped<F> vmap(detail::BinaryOp f, VmapOptions options = {},
                       Location location = Location::current()) {
  return {f, std::move(options), location};
}

}  // namespace cotan
