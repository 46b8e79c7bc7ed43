#include "compile/lower.hpp"

#include "compile/fuse.hpp"
#include "compile/gpu/nests.hpp"
#include "compile/host.hpp"
#include "compile/roots.hpp"
#include "transforms/early_effects.hpp"

#include <algorithm>
#include <map>

namespace cotan::detail {
namespace {

using namespace loops;

// A kernel's row-sized temporaries go on the stack, where they stay in the first-level cache.
constexpr std::int64_t most_local_bytes = 64 << 10;

// What the kernels of one graph share.
struct Fused {
  const Graph& graph;
  PerValue<bool> is_root;
  std::vector<Statement> statements;
  PerValue<int> readers;  // reads by statements, and one more for an output

  explicit Fused(const Graph& source)
      : graph(source),
        is_root(choose_roots(source)),
        statements(make_statements(source, is_root)),
        readers(source) {
    for (const ValueId output : graph.outputs) ++readers[bytes_of(graph, output)];
    for (const Statement& statement : statements)
      for (const Statement::Read& read : statement.reads) ++readers[read.root];
  }
};

// Writes the kernel for one outermost nest, and gathers the host's arguments for it.
class KernelWriter final : public Inliner {
 public:
  KernelWriter(const Fused& fused, Host& host, Builder& builder, const Nest& nest, bool is_for_gpu)
      : Inliner(fused.graph, fused.is_root, builder),
        fused_(fused),
        host_(host),
        is_for_gpu_(is_for_gpu) {
    for (const StatementId id : nest.members)
      results_[statement(id).node->result] = {&statement(id)};
    const auto product = std::ranges::find_if(
        nest.members, [&](StatementId id) { return statement(id).rule().is_product; });
    if (product != nest.members.end()) {
      confine(nest, statement(*product).loops.size());
      write_product(statement(*product), nest);
    } else {
      choose_homes(nest, 1);
      write(nest);
    }
  }

  Values arguments;

 private:
  // A root that this kernel computes.
  struct Result {
    const Statement* statement = nullptr;
    std::size_t depth = 0;  // if not 0, it is local to an iteration of this many loops
    Value local = {};       // holds that iteration's elements
    Value latest = {};      // the element just computed, which serves reads while it is in scope
    Value total = {};       // a reduction's accumulator, where one is enough
  };

  [[nodiscard]] const Statement& statement(StatementId id) const { return fused_.statements[id]; }

  // Makes local to `nest` each of its results that nothing outside it reads.
  void confine(const Nest& nest, std::size_t depth) {
    std::map<ValueId, int> reads;
    for (const StatementId id : nest.members)
      for (const Statement::Read& read : statement(id).reads) ++reads[read.root];
    for (const StatementId id : nest.members) {
      const ValueId root = statement(id).node->result;
      const Dim bytes = statement(id).results_within(depth) * itemsize(graph.spec(root).dtype);
      if (reads[root] != fused_.readers[root] || depth > statement(id).outer_loops()) continue;
      if (!known_at_most(bytes, std::max<std::int64_t>(8, most_local_bytes - local_bytes_)))
        continue;
      if (results_[root].depth > 0) continue;
      results_[root].depth = depth;
      local_bytes_ += bytes;
    }
  }

  // Innermost first, so that each result gets the smallest home that it can.
  void choose_homes(const Nest& nest, std::size_t depth) {
    if (nest.inside.empty()) return;
    for (const Nest& inner : nest.inside) choose_homes(inner, depth + 1);
    confine(nest, depth);
  }

  void write(const Nest& nest) {
    const Statement& first = statement(nest.members[0]);
    if (nest.inside.empty())
      return first.rule().kernel ? run_kernel(*first.node, is_for_gpu_) : write_element(first);

    const std::size_t depth = counters_.size();
    const auto starts_reducing = [&](StatementId id) {
      return statement(id).outer_loops() == depth;
    };
    for (const StatementId id : nest.members)
      if (starts_reducing(id)) start_reduction(statement(id));
    out.loop(LoopKind::parallel, first.loops[depth].extent, [&](Value counter) {
      counters_.push_back(counter);
      for (const StatementId id : nest.members) allocate_local(statement(id));
      for (const Nest& inner : nest.inside) write(inner);
      counters_.pop_back();
    });
    for (const StatementId id : nest.members)
      if (const Value total = results_[statement(id).node->result].total;
          starts_reducing(id) && total.exists())
        finish_element(statement(id), out.load({total}));
  }

  void allocate_local(const Statement& owner) {
    Result& result = results_[owner.node->result];
    if (result.depth == counters_.size() && owner.results_within(result.depth) != 1)
      result.local =
          out.allocate(graph.spec(owner.node->result).dtype, owner.results_within(result.depth));
  }

  // The first of the statement's results that the open loops have reached.
  [[nodiscard]] Element current_element(const Statement& owner) const {
    Affine index;
    for (std::size_t i = 0; i < counters_.size(); ++i)
      index = std::move(index) + affine(counters_[i]) * owner.loops[i].stride;
    return {owner.node->result, index};
  }

  void start_reduction(const Statement& owner) {
    const DType dtype = graph.spec(owner.node->result).dtype;
    const Value identity = out.constant(identity_of(*owner.rule().reduction, dtype), dtype);
    const Dim count = owner.results_within(counters_.size());
    if (count == 1)
      return out.store({results_[owner.node->result].total = out.allocate(dtype, 1)}, identity);
    const Element first = current_element(owner);
    out.loop(LoopKind::parallel, count,
             [&](Value i) { store({first.root, first.index + affine(i)}, identity); });
  }

  void write_element(const Statement& owner) {
    const Position position = owner.position(graph, counters_);
    if (!owner.rule().reduction) return finish_element(owner, compute(*owner.node, position));
    const Value term = read(owner.node->operands[0], position),
                total = results_[owner.node->result].total;
    out.accumulate(*owner.rule().reduction,
                   total.exists() ? Address{total} : address_of(current_element(owner)), term);
  }

  void finish_element(const Statement& owner, Value value) {
    Result& result = results_[owner.node->result];
    result.latest = value;
    if (result.depth == 0 || result.local.exists()) store(current_element(owner), value);
  }

  // The operand as a strided matrix, at the open batch loops.
  struct Matrix {
    Value start;
    Dim row = 0, column = 0;
  };
  // Of a gathered product's tables, only that of the depths is the same across the batch.
  Value start_of(const Statement& product, std::size_t i) {
    const ValueId operand = product.node->operands[i];
    const Position corner =
        i == 2 ? product.position(graph, counters_) : Position(graph.spec(operand).shape.size());
    return out.offset(address_of(locate(operand, corner)));
  }
  Matrix matrix_of(const Statement& product, std::size_t i) {
    const ValueId operand = product.node->operands[i];
    Position corner =
        broadcast_position(product.position(graph, counters_), graph.spec(operand).shape);
    const Element first = locate(operand, corner);
    const auto stride = [&](std::size_t from_end) {
      Position next = corner;
      next[next.size() - from_end].offset = 1;
      return locate(operand, next).index.offset - first.index.offset;
    };
    const bool is_transposed = graph.params_of(*product.node).ints[i] != 0;
    return {out.offset(address_of(first)), stride(is_transposed ? 1 : 2),
            stride(is_transposed ? 2 : 1)};
  }

  void write_product(const Statement& product, const Nest& nest) {
    const std::size_t depth = counters_.size();
    if (depth + 2 < product.loops.size())
      return out.loop(LoopKind::parallel, product.loops[depth].extent, [&](Value counter) {
        counters_.push_back(counter);
        write_product(product, nest);
      });

    const Ints& flags = graph.params_of(*product.node).ints;
    const bool is_gathered = product.node->operands.size() > 2,
               gathers_b = is_gathered && flags[2] != 0;
    Matrix b = matrix_of(product, 1);
    Matrix a = is_gathered ? Matrix{start_of(product, 0)} : matrix_of(product, 0);
    if (gathers_b) std::swap(a, b);
    Values operands{a.start, b.start};
    if (is_gathered) operands.append(Values{start_of(product, 2), start_of(product, 3)});
    const Shape& right = graph.spec(product.node->operands[1]).shape;
    const Dim inner = right[right.size() - (flags[1] != 0 || gathers_b ? 1 : 2)];
    const Product sizes{product.loops[depth].extent,
                        product.loops[depth + 1].extent,
                        inner,
                        a.row,
                        a.column,
                        b.row,
                        b.column,
                        gathers_b};
    out.product(Op::product, sizes, operands, [&](std::span<const Value> row_column_value) {
      counters_.append(row_column_value.first(2));
      for (const StatementId id : nest.members) {
        if (&statement(id) == &product)
          finish_element(product, row_column_value[2]);
        else
          write_element(statement(id));
      }
    });
  }

  Address address_of(const Element& element) {
    const auto found = results_.find(element.root);
    if (found == results_.end() || found->second.depth == 0)
      return {buffer_of(element.root), element.index};
    const Result& result = found->second;
    Affine within = element.index;
    for (std::size_t i = 0; i < result.depth; ++i)
      within = std::move(within) + affine(counters_[i]) * -result.statement->results_within(i + 1);
    return {result.local, within};
  }

  Value load(const Element& element) override {
    const auto found = results_.find(element.root);
    if (found != results_.end() && out.in_scope(found->second.latest)) return found->second.latest;
    const Value scalar = host_.scalar_of(element);
    if (!scalar.exists()) return out.load(address_of(element));
    if (scalar.instr().op == Op::constant)
      return out.constant(from_bits(scalar.instr().immediate, scalar.dtype()), scalar.dtype());
    return parameter_for(scalar, scalar.type(), 0);
  }

  void store(const Element& element, Value value) override {
    out.store(address_of(element), value);
  }

  Value buffer_of(ValueId root) override {
    const Spec& spec = graph.spec(root);
    return parameter_for(
        host_.buffer_of(root),
        {spec.dtype, results_.contains(root) ? Form::buffer : Form::read_only_buffer},
        spec.shape.count());
  }

  Value parameter_for(Value argument, Type type, Dim size) {
    Value& parameter = parameters_[argument.id];
    if (!parameter.exists()) {
      parameter = out.parameter(type, size);
      arguments.push_back(argument);
    }
    return parameter;
  }

  const Fused& fused_;
  Host& host_;
  bool is_for_gpu_;
  std::map<ValueId, Result> results_;
  std::map<Id, Value> parameters_;  // by the host's value
  Values counters_;                 // of the open loops
  std::int64_t local_bytes_ = 0;
};

class ProgramWriter {
 public:
  explicit ProgramWriter(const GpuLowering* gpu) : gpu_(gpu) {}

  Program write(const Graph& graph) {
    out_.reserve(graph.nodes.size() * 5 / 4);
    const auto parameter = [&](ValueId value, Form form) {
      return out_.parameter({graph.spec(value).dtype, form}, graph.spec(value).shape.count());
    };
    std::vector<Home> inputs;
    Values outputs;
    for (const ValueId input : graph.inputs) {
      if (gpu_ != nullptr && gpu_->by_value[inputs.size()])
        inputs.push_back({.scalars = {out_.parameter({graph.spec(input).dtype})}});
      else
        inputs.push_back({parameter(input, Form::read_only_buffer)});
    }
    for (const ValueId output : graph.outputs) outputs.push_back(parameter(output, Form::buffer));
    const std::vector<Home> results = write_region(graph, inputs);
    for (std::size_t i = 0; i < results.size(); ++i)
      write_to(outputs[i], results[i], graph.spec(graph.outputs[i]));

    program_.host = out_.finish();
    program_.inputs = graph.inputs.size();
    program_.outputs = graph.outputs.size();
    return std::move(program_);
  }

 private:
  std::vector<Home> write_region(const Graph& region, std::span<const Home> inputs) {
    const std::optional<Graph> hastened = with_early_effects_first(region);
    const std::optional<Graph> reordered = with_reads_before_updates(hastened ? *hastened : region);
    const Graph& graph = reordered ? *reordered : hastened ? *hastened : region;
    Fused fused(graph);
    std::vector<Nest> nests = fuse(fused.statements);
    if (gpu_ != nullptr) nests = fit_to_gpu(std::move(nests), fused.statements, gpu_->target);
    Host host(graph, fused.is_root, fused.readers, out_, inputs);
    for (const Nest& nest : nests) {
      const Statement& first = fused.statements[nest.members[0]];
      if (first.rule().updates_first_operand) host.start_update(*first.node);
      if (first.rule().is_opaque())
        host.run_opaque(*first.node, [&](const Graph& inner, std::span<const Home> homes) {
          return write_region(inner, homes);
        });
      else if (std::ranges::all_of(nest.members,
                                   [&](StatementId id) { return fused.statements[id].is_tiny; }))
        for (const StatementId id : nest.members) host.unroll(fused.statements[id]);
      else
        launch_kernel(fused, host, nest);
      for (const StatementId id : nest.members) host.retire(fused.statements[id]);
    }
    return host.outputs();
  }

  void launch_kernel(const Fused& fused, Host& host, const Nest& nest) {
    Builder body;
    const KernelWriter writer(fused, host, body, nest, gpu_ != nullptr);
    Function kernel = body.finish();
    if (kernel[entry_block].instrs.empty()) return;
    const auto [entry, is_new] =
        kernel_numbers_.try_emplace(to_string(kernel), program_.kernels.size());
    if (is_new) program_.kernels.push_back(std::move(kernel));
    out_.launch(entry->second, writer.arguments);
  }

  const GpuLowering* gpu_;
  Program program_;
  Builder out_;
  std::map<std::string, std::size_t> kernel_numbers_;
};

}  // namespace

Program lower(const Graph& graph, const GpuLowering* gpu) {
  return ProgramWriter(gpu).write(graph);
}

}  // namespace cotan::detail
