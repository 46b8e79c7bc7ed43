// Models: functions that take a Model and their data, and state what is random.
#pragma once

#include <cotan/detail/any_tree.hpp>
#include <cotan/prob/distribution.hpp>

#include <map>

namespace cotan {
namespace detail {
class ModelRun;
}

namespace prob {

/// Arrays by the names of their variables.
using Values = std::map<std::string, Array>;

struct ObserveOptions {
  detail::NamedOnly named_only = {};
  Array mask = {};  // true for each event that counts; the others may hold anything, NaN too
};

/// What a model's function speaks to. Each name may be used once, and no statement may stand inside
/// a traced loop, branch or transform. In the function, the default dtypes are f64 and i64.
/// Results are references, so that they may be ignored, and last until the function returns.
class Model {
 public:
  /// An unknown with this prior. `shape` is that of a batch of them, as for `Distribution::sample`.
  const Array& sample(std::string_view name, const Distribution& prior, const Shape& shape = {},
                      Location location = Location::current());
  /// An unknown of this shape, with a constant density on a set.
  const Array& flat(std::string_view name, const Constraint& support = real,
                    const Shape& shape = {}, Location location = Location::current());
  /// Data, to which the distribution must broadcast. Gives it back, or when predicting, a draw.
  const Array& observe(std::string_view name, const Distribution& distribution, Operand data,
                       const ObserveOptions& options = {});
  /// Adds the sum of `term` to the log density. It counts as likelihood.
  void factor(std::string_view name, Operand term);
  /// Keeps a derived value with each draw.
  void record(std::string_view name, Operand value);
  /// Makes the density zero where any of `condition` holds. An error quotes the reason.
  void reject_if(Operand condition, std::string_view reason);

  /// Calls another model's function. Its names get `name` and a dot in front.
  template <class F, class... Arguments>
  decltype(auto) submodel(std::string_view name, F&& f, Arguments&&... arguments) {
    Model inner(*run_, prefix_ + std::string(name) + '.');
    return f(inner, std::forward<Arguments>(arguments)...);
  }

  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

 private:
  friend detail::ModelRun;
  Model(detail::ModelRun& run, std::string prefix) : run_(&run), prefix_(std::move(prefix)) {}

  detail::ModelRun* run_;
  std::string prefix_;
};

}  // namespace prob

namespace detail {

/// The type in which a model's function `F` gets an `A` as data argument `I`.
template <class F, std::size_t I, class A>
using ModelData = Converted<Parameter<F, I + 1>, A>;

template <class F, class Positions, class... Data>
inline constexpr bool is_model = false;
template <class F, std::size_t... I, class... Data>
inline constexpr bool is_model<F, std::index_sequence<I...>, Data...> =
    std::is_invocable_v<const F&, prob::Model&, const ModelData<F, I, Data>&...>;

}  // namespace detail

namespace prob {

/// A model's function with its data, as in `{regression, x, y}`. It keeps copies of both. Each
/// argument is converted as by `jit`, and arrays of floats become f64.
class [[nodiscard]] Program {
 public:
  template <class F, class... Data>
    requires(!std::is_same_v<F, Program> &&
             (sizeof...(Data) > 0 || std::is_invocable_v<const F&, Model&>))
  Program(F f, const Data&... data)
      : Program(std::index_sequence_for<Data...>(), std::move(f), data...) {}

  /// The same program, with these unknowns observed.
  Program condition(const Values& values, Location location = Location::current()) const;
  /// The same program, with these unknowns made constants, which add nothing to the density.
  Program fix(const Values& values, Location location = Location::current()) const;
  /// The same program, with inference starting these unknowns here.
  Program starting_at(const Values& values, Location location = Location::current()) const;

 private:
  friend detail::ModelRun;
  using Function = std::function<void(Model&, const detail::Trees&)>;

  template <std::size_t... I, class F, class... Data>
  Program(std::index_sequence<I...> positions, F f, const Data&... data) {
    static_assert(detail::is_model<F, decltype(positions), Data...>,
                  "cotan: a model is a function of a prob::Model& and then its data, which changes "
                  "neither the data nor itself");
    function_ = [f = std::move(f)](Model& model, [[maybe_unused]] const detail::Trees& trees) {
      if constexpr (detail::is_model<F, decltype(positions), Data...>)
        (void)f(model, trees[I].template as<detail::ModelData<F, I, Data>>()...);
    };
    const DefaultDtypes wide(f64, i64);
    take_data({detail::erase_as<detail::ModelData<F, I, Data>>(data, Location())...});
  }
  void take_data(detail::Trees data);

  Function function_;
  detail::Trees data_;
  Values observed_, fixed_, starts_;
};

/// A bare log density of one array, as a program whose only unknown is "x", and starts at `start`.
Program from_log_density(std::function<Array(const Array&)> log_density, Operand start);

}  // namespace prob
}  // namespace cotan
