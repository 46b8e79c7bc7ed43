// The example models against posteriordb's reference draws, which are not part of this project.
#include "posteriors/models.hpp"
#include "prob/checks.hpp"

namespace cotan::test {
namespace {

TEST(Posteriors, MatchTheirReferences) {
  const char* chosen = std::getenv("COTAN_POSTERIORS");
  const fs::path folder = chosen != nullptr ? chosen : COTAN_SOURCE_DIR "/../shared/posteriors";
  if (!fs::exists(folder))
    GTEST_SKIP() << "set COTAN_POSTERIORS to a folder of posteriordb's data and references";

  for (const posteriors::Posterior& posterior : posteriors::all()) {
    const Program program = posterior.program(io::load_all(folder / posterior.name / "data.json"));
    const Summary summary =
        sample(program, Nuts{.target_accept = posterior.target_accept}, quietly(1000, 1000))
            .summary();
    for (const auto& [key, expected] : io::load_all(folder / posterior.name / "reference.json")) {
      if (!key.ends_with(".mean")) continue;
      const std::string theirs = key.substr(0, key.size() - 5);
      const std::size_t bracket = theirs.find('[');  // their indices start at 1
      const SummaryRow row =
          summary[bracket == theirs.npos ? theirs
                                         : fmt::format("{}[{}]", theirs.substr(0, bracket),
                                                       std::stoi(theirs.substr(bracket + 1)) - 1)];
      const auto figure = [&](const char* name) {
        return io::load(folder / posterior.name / "reference.json", theirs + name).item<double>();
      };
      EXPECT_NEAR(row.mean, expected.item<double>(),
                  5 * std::hypot(row.mcse_mean, figure(".mcse_mean")))
          << posterior.name << ' ' << theirs;
      EXPECT_NEAR(row.sd / figure(".sd"), 1, 0.1) << posterior.name << ' ' << theirs;
    }
  }
}

}  // namespace
}  // namespace cotan::test
