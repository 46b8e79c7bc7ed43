// Expected results, and how far rounding could move them. Engines may round differently, and a
// random program may magnify that without bound, or jump on it. So a result that is not close is
// held against more runs of the reference, in which each op that rounds is disturbed a little.
#pragma once

#include "fuzz/program.hpp"

namespace cotan::test::fuzz {

/// From the best to the worst.
enum class Agreement : std::uint8_t {
  close,     // to a few units in the last place
  rounding,  // within what the disturbed runs spread over
  unstable,  // where they jump, or are not finite, so that no value could be wrong
  differs,
};

struct Verdict {
  Agreement agreement = Agreement::close;
  std::string difference = {};
  bool is_about_nan = false;
};

/// What the floats of a run reach.
struct Extent {
  double largest = 0;  // of the finite ones
  bool is_finite = true;
  bool may_overflow = false;  // in a product of two
};

class Reference {
 public:
  using Computation = std::function<Arrays(const Manner&)>;

  /// It runs in plain C++, op by op, on the interpreter.
  explicit Reference(Computation computation);

  [[nodiscard]] const Arrays& results() const { return results_; }
  /// Of all the values on the way.
  [[nodiscard]] bool has_dtype(DType dtype) const {
    return dtypes_ >> static_cast<int>(dtype) & 1U;
  }
  [[nodiscard]] Extent extent() const;

  Verdict judge(const Arrays& actual);
  /// What one element of one result spreads over, in the gentlest of the disturbed runs.
  Real spread(std::size_t result, std::size_t element);

 private:
  struct Range {
    Real expected, low, high;
    bool is_unstable = false;

    void include(Real value);
  };

  [[nodiscard]] Verdict compare(std::size_t result, const Array& actual) const;
  void add_disturbed_run();

  Computation computation_;
  Arrays results_;
  std::vector<std::vector<Range>> ranges_;
  unsigned dtypes_ = 0;
  int disturbed_runs_ = 0;
};

}  // namespace cotan::test::fuzz
