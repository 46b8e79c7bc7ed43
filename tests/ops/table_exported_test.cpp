// Every row of the op table, after it has left the process.
#include "ops/checks.hpp"
#include "support/exported.hpp"

#include <fmt/format.h>
#include <cotan/export.hpp>

namespace cotan::test {
namespace {

class Exported : public testing::TestWithParam<Group> {
 protected:
  static Checks values_and_transforms(const Row& row) {
    Checks checks = value_checks(row, true);
    if (GetParam().made == Made::by_composition && !is_thorough()) checks.resize(1);
    for (Check& check : transform_checks(row)) checks.push_back(std::move(check));
    return checks;
  }
};

TEST_P(Exported, AsSavedProgram) {
  expect(saved_and_loaded, GetParam().of_each_row(values_and_transforms));
}

// The compilers take turns, unless the run is thorough.
TEST_P(Exported, AsC) {
  const Checks checks = GetParam().of_each_row(values_and_transforms);
  const std::size_t turn = GetParam().first / Group::size % std::size(c_compilers);
  for (const CCompiler& compiler : c_compilers) {
    if (!is_thorough() && &compiler != &c_compilers[turn]) continue;
    if (!compiler.is_installed()) GTEST_SKIP() << compiler.command << " is not installed";
    expect(compiler.mode, checks);
  }
}

bool has_stablehlo(const Check& check) {
  try {
    const Graph graph = make_graph([&](const Arrays& in) { return check.call.function(in); },
                                   to_arrays(check.call.operands));
    return !to_stablehlo(graph, {.returns_ok = true}).empty();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    const auto names = [&](std::string_view op) {
      return message.find(fmt::format("cannot export {}:", op)) != message.npos;
    };
    const bool needs_tape = names("loop") && check.about.starts_with("expm");
    EXPECT_TRUE(names("qr") || names("eigh") || names("svd") || needs_tape)
        << check.about << ": " << message;
    return false;
  }
}

TEST_P(Exported, AsStableHlo) {
  if (!has_xla()) GTEST_SKIP() << "COTAN_TEST_PYTHON names no Python with JAX";
  // XLA compiles slowly, and the random programs take it through the transforms.
  const auto values = [](const Row& row) {
    Checks checks = value_checks(row, true);
    if (GetParam().made == Made::by_composition) checks.resize(1);
    return checks;
  };
  Checks checks = is_thorough() ? GetParam().of_each_row(values_and_transforms)
                                : GetParam().of_each_row(values);
  std::erase_if(checks, [](const Check& check) { return !has_stablehlo(check); });
  if (!checks.empty()) expect(on_xla, checks);
}

INSTANTIATE_TEST_SUITE_P(Ops, Exported, testing::ValuesIn(groups_made(Made::with_primitives)));
INSTANTIATE_TEST_SUITE_P(Compositions, Exported,
                         testing::ValuesIn(groups_made(Made::by_composition)));

}  // namespace
}  // namespace cotan::test
