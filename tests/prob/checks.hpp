// What the tests of probabilistic programs share.
#pragma once

#include "io/scratch.hpp"

#include <cotan/linalg.hpp>
#include <cotan/prob.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace cotan::test {

using namespace prob;

inline const fs::path prob_folder = COTAN_SOURCE_DIR "/tests/prob";

/// From tools/make_prob_references.py.
inline Array reference(const std::string& name) {
  static const io::Reader file(prob_folder / "references.json");
  return file.load(name).astype(f64);
}

inline testing::AssertionResult is_near(const Array& actual, const Array& expected,
                                        double tolerance = 1e-10, double floor = 1) {
  return matches(to_host(actual.astype(f64)), to_host(expected.astype(f64)),
                 {.wide = tolerance, .floor = floor});
}

inline SamplingOptions quietly(std::int64_t draws = 1000, std::int64_t warmup = 500) {
  return {.warmup = warmup, .draws = draws, .seed = 1, .progress = false, .warn = false};
}

/// The mean and sd are within 4.5 standard errors, and there are enough draws for that to count.
inline testing::AssertionResult recovers(const Summary& summary, const std::string& element,
                                         double mean, double sd) {
  const SummaryRow row = summary[element];
  if (row.ess_bulk > 200 && std::abs(row.mean - mean) < 4.5 * row.mcse_mean &&
      std::abs(row.sd - sd) < 4.5 * row.mcse_sd + 1e-3 * sd)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << element << " should be " << mean << " ± " << sd << " in\n"
                                     << summary;
}

inline bool warns(const Summary& summary, std::string_view part) {
  return std::ranges::any_of(summary.warnings(),
                             [&](const std::string& text) { return text.find(part) != text.npos; });
}

class InDoubles : public InScratchFolder {
  DefaultDtypes wide_{f64, i64};
};

}  // namespace cotan::test
