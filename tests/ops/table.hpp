// The op table. A row gives an op and the source of its expected values; the table_*_test.cpp files
// put every row through every engine, transform and exporter.
#pragma once

#include "support/modes.hpp"

namespace cotan::test {

/// One call of an op. It runs with the 64-bit default dtypes if `dtype` has 64 bits, and with the
/// 32-bit ones otherwise, as JAX does with and without `jax_enable_x64`.
struct Case {
  DType dtype;
  std::vector<Host> operands;
  Host expected;
  Margin margin;
  bool is_digest = false;  // `expected.values` holds the `digest` of a long result
  bool is_smooth = true;   // finite differences are meaningful at these operands
  bool compile = true;     // false where its machine code would repeat another case's
};

using Cases = std::function<std::vector<Case>()>;

enum class Derivatives : std::uint8_t { checked, unchecked };
/// Unchecked where rounding the values on the way may change the result a lot.
enum class Halves : std::uint8_t { checked, unchecked };

struct Row {
  const char* name;
  Op op;
  Cases cases;
  Derivatives derivatives = Derivatives::checked;
  Halves halves = Halves::checked;
};

/// What a row's op is made of. A new primitive needs every back end at every width, while a
/// composition of others gets one vector width, and fewer cases on a GPU unless the run is
/// thorough.
enum class Made : std::uint8_t { with_primitives, by_composition };

/// Each NAME_rows.cpp adds its rows to the table with a constant of this type.
struct Rows {
  Rows(Made made, std::vector<Row> (*rows)());
};

inline const IndexOptions clipped{.mode = OutOfRange::clip}, dropped{.mode = OutOfRange::drop};

// Expected values from C++.

/// One element of the result, from those of the operands and their dtype.
using Formula = Real (*)(Real a, Real b, Real c, DType dtype);
#define REF(...)                                                                \
  []([[maybe_unused]] Real a, [[maybe_unused]] Real b, [[maybe_unused]] Real c, \
     [[maybe_unused]] DType dtype) -> Real { return __VA_ARGS__; }

/// A set of dtypes.
using Takes = bool (*)(DType);

/// What is required at NaN, the infinities, the zeros and huge values.
enum class Extremes : std::uint8_t { exact, either_zero, unspecified };

struct Interval {
  Real low = -3, high = 3;
};

struct Elementwise {
  Takes takes = [](DType) { return true; };
  DType (*gives)(DType) = [](DType dtype) { return dtype; };
  Interval first, others;  // where the operands' ordinary floats lie
  Extremes extremes = Extremes::exact;
};

/// The float that an integer becomes in a function such as `sin`.
DType to_float(DType dtype);

Cases unary(Formula formula, const Elementwise& options = {});
Cases binary(Formula formula, const Elementwise& options = {});
Cases ternary(Formula formula, const Elementwise& options = {});

// Expected values from JAX.

/// The recorded values of a Python expression of `a`, `b` and `c`. tools/make_references.py finds
/// each call of this function, so pass it only string literals, and run that script after a change.
/// Those of NAME_rows.cpp go to references/NAME.txt.
///
/// `calls` lists operand shapes: "2x3 3; 0x3 ()" is two calls of two operands each. "4<5" is four
/// i32 indices from -5 to 4. The first call is made in each of `dtypes` ("all", "numbers", "floats"
/// or one dtype), and the others in its floats.
Cases jax(const char* expression, const char* calls, const char* dtypes = "all");

/// Sums of the elements with uneven weights, which stand for a long result in the reference file.
std::vector<Real> digest(const Host& x);

/// An integer below `scatter_period`. It differs for each `i` in a period, so no floats tie.
int scattered(std::size_t i, std::size_t stream);
inline constexpr int scatter_period = 4093;

}  // namespace cotan::test
