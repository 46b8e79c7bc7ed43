// Pictures: what they hold, and what Graphviz itself makes of them.
#include "transforms/checks.hpp"

#include <cotan/extend.hpp>
#include <cotan/scalar_graph.hpp>

#include <unistd.h>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <regex>
#include <sstream>

namespace {

using namespace std::string_literals;
using Arrays = std::vector<Array>;
using Lines = std::vector<std::string>;

const ct::Spec triple{ct::f32, {3}};

#define EXPECT_HOLDS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

std::size_t count(const std::string& text, const std::string& part) {
  std::size_t found = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

// The identifier of the first box whose label starts with `start`.
std::string box(const std::string& dot, const std::string& start) {
  const std::size_t end = dot.find(" [label=\"" + start);
  if (end == std::string::npos) return "no box for " + start;
  const std::size_t first = dot.rfind(' ', end - 1) + 1;
  return dot.substr(first, end - first);
}

std::string edge(const std::string& dot, const std::string& from, const std::string& to) {
  return box(dot, from) + " -> " + box(dot, to) + ";";
}

Array branch_in_a_loop(const Array& x) {
  const auto step = [](Array, Array y) {
    return ct::cond(ct::sum(y) > 0, [&] { return ct::cos(y); }, [&] { return ct::sin(y); });
  };
  return ct::fori_loop(0, 4, step, x);
}

TEST(Dot, ShowsInputsConstantsOpsAndOutputs) {
  const Array weights = ct::ones({3});
  const std::string dot =
      to_dot(ct::make_graph([&](Array x) { return ct::sum(2.5 - x * weights); }, triple));
  EXPECT_TRUE(dot.starts_with("digraph"));
  EXPECT_HOLDS(dot, "input 0\\n%0: f32{3}");
  EXPECT_HOLDS(dot, edge(dot, "input 0", "multiply"));
  EXPECT_HOLDS(dot, edge(dot, "constant", "multiply"));
  EXPECT_HOLDS(dot, edge(dot, "2.5", "subtract"));
  EXPECT_HOLDS(dot, edge(dot, "multiply", "subtract"));
  EXPECT_HOLDS(dot, edge(dot, "subtract", "sum<0>"));
  EXPECT_HOLDS(dot, edge(dot, "sum<0>", "output 0"));
  EXPECT_EQ(count(dot, " -> "), 6U);
}

TEST(Dot, NestsRegionsAsClusters) {
  const std::string dot = to_dot(ct::make_graph(branch_in_a_loop, triple));
  EXPECT_EQ(count(dot, "\n  subgraph cluster"), 1U);
  EXPECT_EQ(count(dot, "\n    subgraph cluster"), 2U);
  EXPECT_EQ(count(dot, "-> " + box(dot, "loop") + " [ltail="), 1U);
  EXPECT_EQ(count(dot, "-> " + box(dot, "branch") + " [ltail="), 2U);
  EXPECT_HOLDS(dot, "steps: 4");
}

TEST(Dot, DrawsAGraphThatCapturesATracedValue) {
  std::string dot;
  const auto outer = [&](Array scale) {
    dot = to_dot(ct::make_graph([&](Array x) { return x * scale; }, triple));
    return scale;
  };
  (void)ct::make_graph(outer, ct::Spec{ct::f32, {}});
  EXPECT_HOLDS(dot, edge(dot, "constant", "multiply"));
}

TEST(Dot, DrawsALongChain) {
  const auto chain = [](Array x) {
    for (int i = 0; i < 100'000; ++i) x = ct::sin(x);
    return x;
  };
  EXPECT_EQ(count(to_dot(ct::make_graph(chain, triple)), " -> "), 100'001U);
}

TEST(Dot, ShowsAScalarGraphsValuesAndGradients) {
  ct::ScalarGraph graph;
  const ct::ScalarNode x = graph.variable(3, "x"), loss = 0.5 - x * x;
  EXPECT_ERROR_HERE(to_dot(graph), "Call compile()");
  graph.compile();
  graph.backward(loss);
  loss.set_name("loss");
  const std::string dot = to_dot(graph);
  EXPECT_HOLDS(dot, "\"x\\n%0 = variable\\nvalue 3\\ngradient -6\"");
  EXPECT_HOLDS(dot, "\"%1 = multiply %0, %0\\nvalue 9\\ngradient -1\"");
  EXPECT_HOLDS(dot, "\"loss\\n%2 = subtract 0.5, %1\\nvalue -8.5\\ngradient 1\"");
  EXPECT_EQ(count(dot, edge(dot, "x", "%1")), 2U);
  EXPECT_EQ(count(dot, " -> "), 3U);
}

class Graphviz : public testing::Test {
 protected:
  void SetUp() override {
    if (std::system("dot -V > /dev/null 2>&1") != 0) GTEST_SKIP() << "install the package graphviz";
  }
  void TearDown() override {
    for (const char* suffix : {"", ".svg", ".log"}) std::remove((path_ + suffix).c_str());
  }

  // The lines of text in the picture, which must be drawn with no complaint about its labels.
  Lines render(const std::string& dot) {
    std::ofstream(path_) << dot;
    EXPECT_EQ(std::system(("dot -Tsvg -O '" + path_ + "' 2> '" + path_ + ".log'").c_str()), 0);
    EXPECT_FALSE(std::regex_search(read(".log"), std::regex("(^|\n)(Warning|Error)")))
        << read(".log");

    Lines lines;
    const std::string svg = read(".svg");
    for (auto at = svg.find("<text"); at != std::string::npos; at = svg.find("<text", at)) {
      at = svg.find('>', at) + 1;
      std::string line = svg.substr(at, svg.find('<', at) - at);
      for (const auto& [entity, text] : {std::pair{"&lt;", "<"},
                                         {"&gt;", ">"},
                                         {"&quot;", "\""},
                                         {"&#45;", "-"},
                                         {"&amp;", "&"}})
        line = std::regex_replace(line, std::regex(entity), text);
      lines.push_back(line);
    }
    return lines;
  }

 private:
  std::string read(const std::string& suffix) const {
    std::ostringstream text;
    text << std::ifstream(path_ + suffix).rdbuf();
    return text.str();
  }

  std::string path_ = testing::TempDir() + "cotan_picture_" + std::to_string(getpid());
};

#define EXPECT_LINE(lines, line) EXPECT_NE(std::ranges::count(lines, line), 0) << (line)

// Each name, with the text that must be seen.
const std::vector<std::pair<std::string, std::string>> awkward_names = [] {
  std::vector<std::pair<std::string, std::string>> names{
      {"a\0b\t\r\x7f"s, R"(a\x00b\x09\x0d\x7f)"},
      {"latin \xe9, cut \xe2\x88", R"(latin \xe9, cut \xe2\x88)"},
      {"overlong \xc0\xa2", R"(overlong \xc0\xa2)"},
      {"surrogate \xed\xa0\x80", R"(surrogate \xed\xa0\x80)"},
      {"not XML \xef\xbf\xbf", R"(not XML \xef\xbf\xbf)"},
      {"too high \xf4\x90\x80\x80", R"(too high \xf4\x90\x80\x80)"}};
  for (const char* name :
       {R"(say "hi")", R"(\N \G \l \n \\N)", R"(ends in \)", R"(\"]; a -> b; //)", "<b>bold</b>",
        "&amp; &#65; &", "{a|<p>b}", "é ∂ 𝑥"})
    names.emplace_back(name, name);
  return names;
}();

TEST_F(Graphviz, KeepsTheNamesOfSizesPrimitivesAndForeignCalls) {
  for (const auto& [given, shown] : awkward_names) {
    const std::string name = given;
    const auto f = [&](Array, Array x) {
      const Arrays y = ct::Primitive(name, [](const Arrays& same) { return same; })({x});
      return ct::foreign_call("call " + name, [](const ct::Buffers&) {}, y, {triple});
    };
    const Lines lines =
        render(to_dot(ct::make_graph(f, ct::Spec{ct::f32, {ct::Dim::named(name)}}, triple)));
    EXPECT_LINE(lines, "%0: f32{" + shown + "}");
    EXPECT_LINE(lines, shown + "<1> %1");
    EXPECT_LINE(lines, "region 0 of " + shown);
    EXPECT_LINE(lines, "call " + shown + "<1> %2");
  }
}

TEST_F(Graphviz, KeepsTheNamesOfVariables) {
  ct::ScalarGraph<float> graph;
  for (const auto& [name, shown] : awkward_names) (void)graph.variable(1, name);
  (void)graph.variable(1, "first\\\nsecond");
  graph.compile();
  const Lines lines = render(to_dot(graph));
  for (const auto& [name, shown] : awkward_names) EXPECT_LINE(lines, shown);
  EXPECT_LINE(lines, "first\\");
  EXPECT_LINE(lines, "second");
}

TEST_F(Graphviz, DrawsVeryLongNamesAndVeryManyResults) {
  const ct::Primitive wide(std::string(100'000, '&'),
                           [](const Arrays& x) { return Arrays(20, x[0]); });
  const Lines lines = render(to_dot(ct::make_graph([&](Array x) { return wide({x}); }, triple)));
  EXPECT_LINE(lines, std::string(200, '&') + "...");
  EXPECT_LINE(lines, "and 9 more");
}

TEST_F(Graphviz, DrawsRegionsTheirGradientsAndEmptyGraphs) {
  const Lines lines = render(to_dot(ct::make_graph(branch_in_a_loop, triple)));
  EXPECT_LINE(lines, "region 0 of loop");
  EXPECT_LINE(lines, "region 1 of branch");
  const auto slope = ct::grad([](Array x) { return ct::sum(branch_in_a_loop(x)); });
  EXPECT_GT(render(to_dot(ct::make_graph(slope, triple))).size(), lines.size());
  EXPECT_EQ(render(to_dot(ct::make_graph([] {}))), Lines{"no outputs"});
}

}  // namespace
