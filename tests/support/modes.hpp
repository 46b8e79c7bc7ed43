// The ways to run a function. Functions are type-erased, so `jit` and `grad` are instantiated once.
#pragma once

#include "runtime/options.hpp"
#include "support/device.hpp"
#include "support/host.hpp"

#include <functional>

namespace cotan::test {

using Arrays = std::vector<Array>;
using Function = std::function<Arrays(const Arrays&)>;

/// A function of up to three arrays. It gets empty handles for those that a call lacks.
using Op = std::function<Array(const Array&, const Array&, const Array&)>;

/// The Op that evaluates an expression of `a`, `b` and `c`.
#define OP(...)                                                         \
  +[]([[maybe_unused]] const Array& a, [[maybe_unused]] const Array& b, \
      [[maybe_unused]] const Array& c) -> Array { return __VA_ARGS__; }

Array call(const Op& op, Arrays operands);
Function as_function(Op op);
Arrays to_arrays(const std::vector<Host>& hosts);

/// The gradient of `f` in each of `inputs`.
Arrays gradients(const std::function<Array(const Arrays&)>& f, const Arrays& inputs);

struct Mode {
  const char* name;
  detail::EngineChoice engine;
  bool jitted;
  /// If there is one, it runs the function's Graph in place of `jit`.
  Arrays (*route)(const Graph&, const Arrays&) = nullptr;

  Arrays run(const Function& f, const Arrays& inputs) const;
};

inline constexpr Mode eager_interpreted{"eager, interpreted", detail::EngineChoice::interpreter,
                                        false};
inline constexpr Mode eager_native{"eager, native", detail::EngineChoice::native, false};
inline constexpr Mode jit_interpreted{"jit, interpreted", detail::EngineChoice::interpreter, true};
inline constexpr Mode jit_native{"jit, native", detail::EngineChoice::native, true};
inline constexpr Mode every_mode[] = {eager_interpreted, eager_native, jit_interpreted, jit_native};

/// Expects this result in every mode.
void expect_result(const Op& op, const Arrays& operands, const Host& expected,
                   const Margin& margin = {}, Location location = Location::current());

/// Expects an Error whose cause holds each of `parts`, and which blames the line of this call, so
/// the call must fit on one line. The library must work afterwards.
void expect_error(const Mode& mode, const Op& op, const Arrays& operands,
                  const std::vector<std::string>& parts, Location location = Location::current());
/// The same in every mode.
void expect_error(const Op& op, const Arrays& operands, const std::vector<std::string>& parts,
                  Location location = Location::current());

}  // namespace cotan::test
