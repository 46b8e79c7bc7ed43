// What a random program is made of. An operation is a C++ expression, whose free names tell the
// generator what to supply, and whose text prints a program that fails.
#pragma once

#include "support/modes.hpp"

namespace cotan::test::fuzz {

/// The arrays that an expression may name.
struct Operands {
  Array a;      // any value
  Array b, c;   // these broadcast against it
  Array twin;   // of its shape
  Array any;    // of any shape
  Array ids;    // positions along its `axis`
  Array wild;   // the same, with some out of range
  Array index;  // an i32 scalar
  Array right;  // a matrix that can multiply it
  Array part;   // of the shape that `slices` select from it
  Array taps;   // a kernel to convolve it with
  Array spd;    // a positive definite matrix with as many rows
};

/// The static values that it may name.
struct Settings {
  std::int64_t axis = 0, other = 0;       // of `a`
  std::vector<std::int64_t> axes, order;  // some of its axes, and all of them shuffled
  std::vector<Index> slices;              // one for each
  int few = 1;                            // from 1 to 3
  bool flag = false;
  double number = 0;
  DType type = f32;
};

/// What an operation with regions may name too.
struct Regions {
  Arrays carries;
  Function body, second;
};

/// What the bodies of an operation take and give.
enum class Form : std::uint8_t {
  none,
  loop,        // carries and a counter -> carries
  scan,        // carries and a row of `a` -> carries and one more
  branch,      // carries -> carries, twice
  lanes,       // a slice of each carry along `axis` -> anything
  derivative,  // carries, which are floats -> anything
  call,        // carries -> anything
};

struct Operation {
  using Code = Arrays (*)(const Operands&, const Settings&, const Regions&);

  std::string_view text;
  Code code;
  bool rounds = true;  // its results may differ between engines in their last digits
  Form form = Form::none;
  Code plain = nullptr;  // the same in plain C++, with no trace

  /// Whether its text has this identifier.
  [[nodiscard]] bool names(std::string_view name) const;
};

struct Family {
  int weight;
  std::vector<Operation> operations;
};
const std::vector<Family>& families();

/// The operations that the generator adds by itself, to make one value fit another's place.
struct Adapters {
  const Operation &converted, &folded_into, &as_index, &as_spd;
};
const Adapters& adapters();

struct Role {
  std::string_view name;
  Array Operands::* member;
};
inline constexpr Role roles[] = {
    {"a", &Operands::a},       {"b", &Operands::b},         {"c", &Operands::c},
    {"twin", &Operands::twin}, {"any", &Operands::any},     {"ids", &Operands::ids},
    {"wild", &Operands::wild}, {"index", &Operands::index}, {"right", &Operands::right},
    {"part", &Operands::part}, {"taps", &Operands::taps},   {"spd", &Operands::spd}};

/// `text`, with each free identifier replaced by what `spell` makes of it.
std::string respelled(std::string_view text,
                      const std::function<std::string(std::string_view)>& spell);

}  // namespace cotan::test::fuzz
