// jit: a function that runs as native code, compiled once for each kind of arguments.
#pragma once

#include <cotan/detail/any_tree.hpp>
#include <cotan/detail/trace_lock.hpp>
#include <cotan/executable.hpp>

namespace cotan {
namespace detail {

/// Its address stands for a list of types. It is not const, so that no linker merges two.
template <class... Ts>
inline char type_tag = 0;

/// A pointer that would reach the function, or decide a `bool`. Text is copied, so it is safe.
template <class T, class A>
concept RawPointer = (std::is_pointer_v<T> && !Bits<T>) ||
                     (std::is_pointer_v<A> && !Bits<A> && !std::is_same_v<T, std::string>);

template <class T>
void add_argument(JitArguments& call, const T& tree, bool is_moved) {
  detail::flatten(tree,
                  {call.leaves, &call.structure, is_moved ? &call.moved : nullptr, &call.named});
  call.ends.push_back({call.leaves.size(), call.structure.size()});
}

template <class Result>
JitResult take_apart(Result result) {
  JitResult parts;
  detail::flatten(result, {parts.leaves});
  Leaves empty(parts.leaves.size());
  detail::fill(empty, result);
  parts.skeleton = detail::share(std::move(result));
  return parts;
}

template <class Result>
Result put_together(JitResult& parts) {
  if constexpr (std::is_same_v<Result, Array>) {
    return std::move(parts.leaves[0]);
  } else if constexpr (!std::is_void_v<Result>) {
    Result result = *static_cast<const Result*>(parts.skeleton.get());
    detail::fill(parts.leaves, result);
    return result;
  }
}

}  // namespace detail

/// What `jit` returns. Copies share the function and its programs, and any thread may call them.
template <class F>
class [[nodiscard]] Jitted {
 public:
  Jitted(F f, Location location)
      : function_(detail::share(std::move(f))), cache_(location), location_(location) {}
  // Moving copies too, so that there is no empty state.
  Jitted(const Jitted&) = default;
  Jitted& operator=(const Jitted&) = default;

  /// Runs the program for these arguments. The buffers of one that is moved in may be reused.
  template <class... Arguments>
  [[nodiscard]] auto operator()(Arguments&&... arguments) const {
    using Positions = std::index_sequence_for<Arguments...>;
    using Types = decltype(detail::converted_types<std::remove_cvref_t<Arguments>...>(
        detail::ParametersOf<F>(), Positions()));
    return convert_and_run(Types(), Positions(), std::forward<Arguments>(arguments)...);
  }

  /// Traces and compiles now. Each argument is a Spec, whose sizes may be names, or an example
  /// tree. A `CompileOptions` may follow them.
  template <class... Arguments>
  [[nodiscard]] auto compile(const Arguments&... arguments) const {
    const std::tuple<const Arguments&...> given(arguments...);
    constexpr std::size_t count =
        (std::size_t{!std::is_same_v<Arguments, CompileOptions>} + ... + 0);
    static_assert(count + 1 >= sizeof...(Arguments),
                  "cotan: compile takes one CompileOptions, last");
    return [&]<std::size_t... I>(std::index_sequence<I...> /*examples*/) {
      if constexpr (count < sizeof...(Arguments))
        return compile_with(std::get<count>(given), detail::as_example(std::get<I>(given))...);
      else
        return compile_with({}, detail::as_example(std::get<I>(given))...);
    }(std::make_index_sequence<count>());
  }

 private:
  template <class... Arguments>
  auto compile_with(const CompileOptions& options, const Arguments&... examples) const {
    F& function = *static_cast<F*>(function_.get());
    std::optional<decltype(detail::record(function, location_, examples...))> recording;
    const auto trace = [&] {
      recording.emplace(detail::record(function, location_, examples...));
      return detail::JitResult();
    };
    detail::MayBeMutable<F> ? lock_.hold_during(trace) : trace();
    return [&]<class... Ts>(detail::Types<Ts...> /*converted*/) {
      return Compiled<decltype(recording->result), Ts...>(std::move(*recording), options,
                                                          location_);
    }(detail::HeldTypes<F, Arguments...>());
  }

  template <class... Ts, std::size_t... I, class... Arguments>
  auto convert_and_run(detail::Types<Ts...> /*converted*/, std::index_sequence<I...> positions,
                       Arguments&&... arguments) const {
    if constexpr ((detail::RawPointer<Ts, std::remove_cvref_t<Arguments>> || ...)) {
      static_assert(detail::never<F>,
                    "cotan: a raw pointer cannot be passed to a jitted function, as changes behind "
                    "it would go unseen; pass an Array, or the value that it points to");
      return Array();
    } else if constexpr ((detail::Writable<detail::Parameter<F, I>> || ...)) {
      static_assert(detail::never<F>,
                    "cotan: a jitted function cannot take a non-const reference, as its writes "
                    "would be dropped; take the value and return the new one");
      return Array();
    } else {
      return run(positions, detail::convert<Ts>(std::forward<Arguments>(arguments), location_)...);
    }
  }

  template <std::size_t... I, class... Trees>
  auto run(std::index_sequence<I...> positions, Trees&&... trees) const {
    detail::JitArguments arguments;
    arguments.cpp_types = &detail::type_tag<std::remove_cvref_t<Trees>...>;
    (detail::add_argument(arguments, trees, !std::is_reference_v<Trees>), ...);

    using Result = decltype(call_with({}, positions, trees...));
    const auto trace = [&](std::span<const Array> leaves) {
      const auto call = [&] {
        if constexpr (std::is_void_v<Result>) {
          call_with(leaves, positions, trees...);
          return detail::take_apart(none);
        } else {
          return detail::take_apart(call_with(leaves, positions, trees...));
        }
      };
      return detail::MayBeMutable<F> ? lock_.hold_during(call) : call();
    };
    const auto names = [&](std::size_t leaf) {
      detail::Locator locator(detail::Locator::Unit::leaf, leaf);
      (locator.search(trees, I), ...);
      return locator.argument_name();
    };
    detail::JitResult result = cache_.call(arguments, trace, names);
    return detail::put_together<Result>(result);
  }

  /// Calls the function on copies of the arguments that hold `leaves` in place of their own.
  template <class Positions, class... Trees>
  auto call_with(std::span<const Array> leaves, Positions positions, Trees... trees) const {
    detail::Leaves handles(leaves);
    detail::fill(handles, trees...);
    return detail::call(*static_cast<F*>(function_.get()), positions, location_,
                        std::as_const(trees)...);
  }

  std::shared_ptr<void> function_;  // an F
  detail::JitCache cache_;
  detail::TraceLock lock_;
  Location location_;
};

template <class F>
struct detail::Signature<Jitted<F>> : Signature<F> {};

/// `f`, traced and compiled at the first call with each kind of arguments.
///
/// Each argument is converted to its parameter's type; for an `auto` parameter, floating-point
/// numbers and containers of numbers become arrays. Arrays are then traced, and everything else is
/// static: it selects a program. Whatever `f` captures is read once, when it is traced.
template <class F = Array (*)(Operand)>
Jitted<F> jit(F f, Location location = Location::current()) {
  return {std::move(f), location};
}
template <class F = detail::BinaryOp>
Jitted<F> jit(detail::BinaryOp f, Location location = Location::current()) {
  return {f, location};
}

}  // namespace cotan
