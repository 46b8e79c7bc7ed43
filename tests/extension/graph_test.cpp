#include "transforms/checks.hpp"

#include <cotan/extend.hpp>

namespace {

using Arrays = std::vector<Array>;

struct Line {
  Array slope, offset;
};

TEST(Graph, WalksAndEvaluates) {
  const Array table = ct::array({1.0, 2.0});
  const unsigned line = __LINE__ + 1;
  const auto f = [&](const Line& l, Array x, int n) { return ct::sum(l.slope * x + table) * n; };
  const ct::Graph graph = ct::make_graph(f, Line{ct::scalar(1.0), 2.0}, ct::Spec{ct::f32, {2}}, 3);

  std::string names;
  for (const ct::Graph::Node& node : graph.nodes()) {
    names += std::string(node.name()) + " ";
    EXPECT_EQ(node.location().line(), line);
  }
  EXPECT_EQ(names, "multiply add sum multiply ");
  EXPECT_EQ(graph.inputs().size(), 3U);
  EXPECT_EQ(values(*graph.nodes()[1].operands()[1].constant()), (Values{1, 2}));
  EXPECT_EQ(value(*graph.outputs()[0].producer()->operands()[1].constant()), 3);
  EXPECT_NE(ct::to_string(graph).find("literal 3"), std::string::npos);

  const auto run = [&](Array slope) { return graph.evaluate({slope, 0.0, table})[0]; };
  EXPECT_EQ(value(run(2.0)), 27);
  EXPECT_EQ(value(ct::jit(ct::grad(run))(2.0)), 9);
}

TEST(Graph, ARewriteReachesRegionsAndMayCapture) {
  const Array table = ct::array({1.0, 2.0});
  const auto pass = [&](const ct::Graph& graph) {
    return ct::rewrite(graph, [&](const auto& node, const auto& arrays) -> Arrays {
      if (node.name() == "sin") return {arrays[node.operands()[0]] * table};
      if (node.name() == "cos") return {arrays[node.operands()[0]] + ct::array({5.0, 6.0})};
      return {};
    });
  };
  const auto f = [](Array x) {
    const auto step = [](Array i, Array y) {
      return ct::cond(i < 2, [&] { return ct::jit(ct::sin)(y); }, [&] { return ct::cos(y); });
    };
    return Line{ct::fori_loop(0, 3, step, x), x};
  };
  const auto rewritten = ct::jit(f, {.passes = {pass}});
  EXPECT_EQ(values(rewritten(table).slope), (Values{6, 14}));
  EXPECT_EQ(values(ct::grad([&](Array x) { return ct::sum(rewritten(x).slope); })(table)),
            (Values{1, 4}));
}

TEST(Graph, BadInput) {
  const ct::Graph graph = ct::make_graph(ct::sin, ct::Spec{ct::f32, {2}});
  EXPECT_ERROR(graph.evaluate({}), "the graph's inputs must be 1 in number, not 0");
  EXPECT_ERROR(graph.nodes()[0].apply({ct::ones({3})}), "must be f32{2}, not f32{3}");
  EXPECT_ERROR(ct::rewrite(graph, [](auto&, auto&) { return Arrays(1, 1.0); }), "that replace sin");
  EXPECT_ERROR(ct::rewrite(graph, [](auto& node, auto& arrays) { return arrays[node.results()]; }),
               "only values that come before its node");
  EXPECT_ERROR(ct::jit(ct::sin, {.passes = {[&](const ct::Graph&) { return graph; }}})(ct::ones(3)),
               "pass 0 must be a graph from (f32{3}) to (f32{3}), not from (f32{2})");
}

}  // namespace
