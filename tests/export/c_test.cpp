// What the op table does not reach of exported C: control flow, sizes, statuses and names.
#include "export/programs.hpp"
#include "io/scratch.hpp"

namespace cotan::test {
namespace {

class InC : public testing::TestWithParam<std::size_t> {
 protected:
  void SetUp() override {
    if (!compiler.is_installed()) GTEST_SKIP() << compiler.command << " is not installed";
  }

  [[nodiscard]] std::string output_of(const Graph& graph, const std::string& statements) const {
    return compiler.output_of(to_c(graph, "exported"),
                              "#include \"exported.h\"\n#include <stdio.h>\nint main(void) {\n" +
                                  statements + "\nreturn 0;\n}\n");
  }

  const CCompiler& compiler = c_compilers[GetParam()];
};

TEST_P(InC, LoopsBranchesAndTheirGradientsMatchEagerOnes) {
  expect_as_eager(compiler.mode, with_control_flow, {wave({5}, 0, f64)});
  expect_as_eager(compiler.mode, with_tapes, {wave({5}, 0, f64)});
}

TEST_P(InC, ANetworksGradientMatchesTheEagerOne) {
  expect_as_eager(compiler.mode, network_gradient, network_inputs());
}

TEST_P(InC, AFailedCheckIsAStatus) {
  const Graph graph = make_graph(
      [](const Array& x, const Array& i) {
        debug::check(x(i) > 0, "not positive");
        return x(i);
      },
      Spec{f64, {2}}, Spec{i32});
  EXPECT_EQ(output_of(graph, R"(
      static char workspace[exported_WORKSPACE_BYTES + 1];
      const double x[] = {3, -1};
      double y = 0;
      for (int32_t i = 2; i >= 0; --i)
        printf("%d ", exported_run(x, &i, &y, workspace, exported_WORKSPACE_BYTES));
      printf("%g", y);)"),
            "1 1 0 3");
}

TEST_P(InC, NamedSizesAreParametersThatAreChecked) {
  const auto roughness = [](const Array& x) { return sum(square(cumsum(diff(x)))); };
  const Graph graph = make_graph(grad(roughness), Spec{f64, {Dim::named("n */ int")}});
  EXPECT_EQ(output_of(graph, R"(
      static char workspace[4096];
      const double x[] = {1, 2, 4};
      double y[3];
      printf("%d ", exported_run(-1, x, y, workspace, sizeof workspace));
      printf("%d ", exported_run(3, x, y, workspace, exported_workspace_bytes(3) - 1));
      printf("%d ", exported_run(INT64_MAX, x, y, workspace, sizeof workspace));
      printf("%d ", exported_run(3, x, y, workspace, exported_workspace_bytes(3)));
      printf("%g %g %g", y[0], y[1], y[2]);)"),
            "3 2 2 0 -8 2 6");
}

TEST_P(InC, ATapeThatOutgrowsTheWorkspaceIsAStatus) {
  const auto creep = [](const Array& x) {
    return while_loop([](const Array& y) { return y < 2; },
                      [](const Array& y) { return y + 1e-4 * y * y; }, x);
  };
  EXPECT_EQ(output_of(make_graph(grad(creep), Spec{f64}), R"(
      static char workspace[1 << 20];
      const double x = 1;
      double slope = 0;
      printf("%d ", exported_run(&x, &slope, workspace, exported_workspace_bytes() + 1000));
      printf("%d ", exported_run(&x, &slope, workspace, sizeof workspace));
      printf("%.1f", slope);)"),
            "2 0 4.0");  // y' = y * y, whose solution's slope is (y / x) squared
}

INSTANTIATE_TEST_SUITE_P(Compilers, InC, testing::Range<std::size_t>(0, std::size(c_compilers)));

TEST(ToC, TakesOnlyAnIdentifierAsAName) {
  const Graph graph = make_graph([](const Array& x) { return x + 1; }, Spec{f32});
  for (const char* name : {"", "2fast", "_x", "a b", "a\"b", "é", "x;int y"})
    EXPECT_ERROR(to_c(graph, name), "needs a name of a letter");
  EXPECT_ERROR(to_c(graph, "math"), "math.h is a header of the C library");
}

TEST(ToC, NamedSizesComeInAlphabeticalOrder) {
  const Dim width = Dim::named("width"), height = Dim::named("height");
  const Graph graph =
      make_graph([](const Array& x) { return x + 1; }, Spec{f32, {width, 2 * height}});
  const std::string header = to_c(graph, "f").header;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "(int64_t height_size, int64_t width_size)", header);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "f32{width_size, (2 * height_size)}", header);
}

TEST(ToC, UsesNoHeap) {
  const std::string source = to_c(make_graph(with_tapes, Arrays{wave({5}, 0, f64)}), "f").source;
  for (const char* word : {"malloc", "alloca", "stdlib.h", "stdio.h"})
    EXPECT_EQ(source.find(word), std::string::npos) << word;
}

TEST(ToC, RefusesAPrintByName) {
  const auto noisy = [](const Array& x) { return debug::print("{}", x), x; };
  EXPECT_ERROR(to_c(make_graph(noisy, Spec{f32}), "f"), "to_c cannot export print");
}

}  // namespace
}  // namespace cotan::test
