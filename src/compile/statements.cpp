#include "compile/statements.hpp"

#include "compile/inliner.hpp"
#include "compile/roots.hpp"
#include "compile/work.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using loops::Value;

// Enough for a product of two tiny matrices.
constexpr std::int64_t most_tiny_iterations = 27;
// A reduction this short goes innermost, so that it accumulates in a register.
constexpr std::int64_t longest_inner_reduction = 16;

// More tiny arrays than this are joined as scalars: in one kernel, they take quadratic time to
// compile.
constexpr std::size_t most_tiny_parts = 64;

// A shorter run keeps a statement for each op, so that it stands in the way of no fusion.
constexpr std::ptrdiff_t shortest_scalar_run = 32;

bool is_scalar_op(const Graph& graph, const Node& node) {
  return node.primitive->is_elementwise && graph.spec(node.result).shape.empty();
}

const Shape& domain_of(const Graph& graph, const Node& node) {
  return graph.spec(node.primitive->lowering.reduction ? node.operands[0] : node.result).shape;
}

void choose_loops(const Graph& graph, Statement& statement) {
  const Shape& domain = domain_of(graph, *statement.node);
  const Ints& reduced_axes =
      statement.rule().reduction ? graph.params_of(*statement.node).ints : Ints();
  Dim reduced = 1;
  for (std::size_t axis = 0; axis < domain.size(); ++axis) {
    const bool reduces = reduced_axes.contains(static_cast<std::int64_t>(axis));
    if (domain[axis] != 1) statement.loops.push_back({domain[axis], axis, reduces});
    if (reduces) reduced *= domain[axis];
  }
  if (reduced != 1 && known_at_most(reduced, longest_inner_reduction))
    std::ranges::sort(statement.loops, {}, [](const Statement::Loop& loop) {
      return std::pair(loop.reduces, loop.axis);
    });
  for (std::size_t i = 0; i < statement.loops.size(); ++i)
    if (!statement.loops[i].reduces) statement.loops[i].stride = statement.results_within(i + 1);
  statement.is_tiny = !statement.rule().is_product &&
                      known_at_most(statement.results_within(0), most_tiny_elements) &&
                      known_at_most(reduced, most_tiny_elements) &&
                      known_at_most(domain.count(), most_tiny_iterations);
}

// Lowers a statement into a function that is thrown away, to see what it reads.
class Probe final : public Inliner {
 public:
  Probe(const Graph& source, const PerValue<bool>& is_root, loops::Builder& scratch,
        const std::vector<Statement>& earlier, const PerValue<StatementId>& producers,
        Statement& statement)
      : Inliner(source, is_root, scratch),
        earlier_(earlier),
        producers_(producers),
        statement_(statement) {}

  void run() {
    const Node& node = *statement_.node;
    const LoweringRule& rule = statement_.rule();
    if (rule.kernel) {
      if (rule.updates_first_operand) load({node.operands[0], {}});
      run_kernel(node);
      // A rule that reads its result back has loops of its own, unless it is only an update.
      const auto is_tiny = [&](ValueId part) {
        return known_at_most(graph.spec(part).shape.count(), most_tiny_elements);
      };
      const bool joins_many =
          node.operands.size() > most_tiny_parts && std::ranges::all_of(node.operands, is_tiny);
      statement_.is_tiny = (joins_many || known_at_most(iterations_, most_tiny_elements)) &&
                           (rule.updates_first_operand || !uses_buffer_);
    } else if (rule.is_product) {
      for (const ValueId operand : node.operands)
        load(locate(operand, Position(graph.spec(operand).shape.size())));
    } else if (!domain_of(graph, node).contains(0)) {
      while (counters_.size() < statement_.loops.size()) counters_.push_back(out.parameter({i64}));
      const Position position = statement_.position(graph, counters_);
      if (rule.reduction)
        read(node.operands[0], position);
      else
        compute(node, position);
    }
  }

 private:
  Value load(const Element& element) override {
    const StatementId producer = producers_[element.root];
    const auto is_data = [&](const loops::Term& term) {
      return out.function()[term.value].op != loops::Op::argument;
    };
    statement_.reads.push_back(
        {element.root, producer,
         producer == no_statement ? 0 : shareable(earlier_[producer], element.index),
         !counters_.empty() &&
             graph.spec(element.root).shape.count() == domain_of(graph, *statement_.node).count(),
         std::ranges::any_of(element.index.terms, is_data)});
    return out.load({out.allocate(graph.spec(element.root).dtype, 1)});
  }

  // If the outer strides agree, the rest of the index stays within that iteration's results: it
  // would otherwise be out of bounds in the first iteration or the last.
  [[nodiscard]] std::size_t shareable(const Statement& producer, const loops::Affine& index) const {
    std::size_t depth = 0;
    while (depth < std::min(producer.outer_loops(), counters_.size()) &&
           producer.loops[depth].extent == statement_.loops[depth].extent &&
           index.stride_of(counters_[depth].id) == producer.results_within(depth + 1))
      ++depth;
    return depth;
  }

  void store(const Element& /*element*/, Value /*value*/) override {}

  Value buffer_of(ValueId root) override {
    uses_buffer_ = true;
    return out.parameter({graph.spec(root).dtype, loops::Form::buffer});
  }

  void repeat(loops::LoopKind kind, Dim extent, FunctionRef<void(Value)> body) override {
    iterations_ += (extent - 1) * enclosing_;
    const Dim outer = std::exchange(enclosing_, enclosing_ * extent);
    Inliner::repeat(kind, extent, body);
    enclosing_ = outer;
  }

  const std::vector<Statement>& earlier_;
  const PerValue<StatementId>& producers_;
  Statement& statement_;
  loops::Values counters_;
  Dim iterations_ = 1, enclosing_ = 1;
  bool uses_buffer_ = false;
};

Statement scalar_run(std::span<const Node> nodes, StatementId id,
                     PerValue<StatementId>& producers) {
  Statement run{.node = nodes.data(),
                .is_tiny = true,
                .node_count = static_cast<std::uint32_t>(nodes.size())};
  for (const Node& node : nodes) {
    for (const ValueId operand : node.operands)
      if (producers[operand] != id)
        run.reads.push_back({operand, producers[operand], 0, false, false});
    producers[node.result] = id;
  }
  return run;
}

}  // namespace

std::size_t Statement::outer_loops() const {
  return std::ranges::find_if(loops, &Loop::reduces) - loops.begin();
}

Dim Statement::results_within(std::size_t depth) const {
  Dim count = 1;
  for (std::size_t i = depth; i < loops.size(); ++i)
    if (!loops[i].reduces) count *= loops[i].extent;
  return count;
}

Position Statement::position(const Graph& graph, std::span<const Value> counters) const {
  Position position(domain_of(graph, *node).size());
  for (std::size_t i = 0; i < counters.size(); ++i) position[loops[i].axis] = affine(counters[i]);
  return position;
}

std::vector<Statement> make_statements(const Graph& graph, const PerValue<bool>& is_root) {
  std::vector<Statement> statements;
  PerValue<StatementId> producers(graph, no_statement);
  StatementId last_effect = no_statement;
  const auto is_scalar = [&](const Node& node) { return is_scalar_op(graph, node); };
  auto run_end = graph.nodes.begin();
  for (auto next = graph.nodes.begin(); next != graph.nodes.end(); ++next) {
    if (next >= run_end) run_end = std::find_if_not(next, graph.nodes.end(), is_scalar);
    if (run_end - next >= shortest_scalar_run) {
      statements.push_back(
          scalar_run({next, run_end}, static_cast<StatementId>(statements.size()), producers));
      next = run_end - 1;
      continue;
    }
    const Node& node = *next;
    Statement statement{.node = &node, .updated = updated_operands(graph, node)};
    const LoweringRule& rule = statement.rule();
    if (!rule.is_opaque() && !is_root[node.result]) continue;
    const auto id = static_cast<StatementId>(statements.size());
    if (has_effects(*node.primitive, graph.params_of(node)))
      statement.after = std::exchange(last_effect, id);
    if (!rule.kernel && !rule.is_opaque()) choose_loops(graph, statement);
    // Scalar ops are the bulk of some programs, and need no probe.
    if (rule.is_opaque() || is_scalar(node)) {
      for (const ValueId operand : node.operands)
        statement.reads.push_back({operand, producers[operand], 0, false, false});
    } else {
      loops::Builder scratch;
      Probe(graph, is_root, scratch, statements, producers, statement).run();
      for (const loops::Instr& instr : scratch.function().instrs)
        statement.weight += weight_of(instr);
    }
    for (std::size_t i = 0; i < node.result_count; ++i) producers[node.result_at(i)] = id;
    statements.push_back(std::move(statement));
  }
  return statements;
}

}  // namespace cotan::detail
