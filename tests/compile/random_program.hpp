// Random programs of many ops, whose results can be compared between engines.
#pragma once

#include "support/modes.hpp"

namespace cotan::test {

class RandomProgram {
 public:
  /// Makes the program and its inputs, and runs it op by op on the interpreter.
  explicit RandomProgram(std::uint64_t seed);

  /// The same ops on other arrays, stored or recorded.
  Arrays operator()(const Arrays& arguments) const;

  /// Some may be one array twice.
  [[nodiscard]] const Arrays& inputs() const { return inputs_; }
  /// Whether these are the results for `inputs()`: exactly, unless maths functions went into them.
  [[nodiscard]] testing::AssertionResult agrees_with(const Arrays& results) const;

 private:
  struct Expected {
    Array array;
    double tolerance;
  };

  std::uint64_t seed_;
  Arrays inputs_;
  std::vector<Expected> expected_;
};

}  // namespace cotan::test
