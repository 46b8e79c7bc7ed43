#include "compile/host.hpp"

#include "compile/roots.hpp"
#include "graph/host_call.hpp"

namespace cotan::detail {

using loops::Value;

constexpr auto no_id = static_cast<loops::Id>(~0U);

Host::Host(const Graph& source, const PerValue<bool>& is_root, PerValue<int> reads,
           loops::Builder& builder, std::span<const Home> inputs)
    : Inliner(source, is_root, builder),
      within_runs_(source, no_id),
      reads_left_(std::move(reads)) {
  for (std::size_t i = 0; i < inputs.size(); ++i) homes_[graph.inputs[i]] = inputs[i];
}

void Host::unroll(const Statement& statement) {
  if (statement.node_count > 1) return unroll_run({statement.node, statement.node_count});
  const Node& node = *statement.node;
  const Shape& shape = graph.spec(node.result).shape;
  for (const Statement::Read& read : statement.reads)
    if (read.is_indirect) buffer_of(read.root);  // now, and not inside a branch that may not run

  if (statement.rule().kernel) return run_kernel(node);
  if (statement.rule().reduction) return unroll_reduction(node);
  for_each(loops::LoopKind::parallel, shape, [&](const Position& position) {
    store({node.result, flat_index(position, shape)}, compute(node, position));
  });
}

void Host::unroll_run(std::span<const Node> nodes) {
  for (const Node& node : nodes) {
    const Value value = compute(node, {});
    within_runs_[node.result] = value.id;
    if (reads_left_[node.result] > 0) store({node.result, {}}, value);
  }
}

void Host::unroll_reduction(const Node& node) {
  const loops::Reduction reduction = *node.primitive->lowering.reduction;
  const Spec& operand = graph.spec(node.operands[0]);
  Shape kept = operand.shape;
  for (const std::int64_t axis : graph.params_of(node).ints) kept[axis] = 1;

  loops::Values totals(kept.count(),
                       out.constant(identity_of(reduction, operand.dtype), operand.dtype));
  for_each(loops::LoopKind::parallel, operand.shape, [&](const Position& position) {
    Value& total = totals[flat_index(broadcast_position(position, kept), kept).offset];
    total = combine(reduction, total, read(node.operands[0], position));
  });
  for (std::size_t i = 0; i < totals.size(); ++i) store({node.result, {i}}, totals[i]);
}

Home Host::claim(ValueId root) const {
  Home home = homes_[root];
  home.is_owned &= reads_left_[root] == 1;
  return home;
}

void Host::start_update(const Node& node) {
  const Home old = claim(node.operands[0]);
  if (old.is_owned)
    homes_[node.result] = {old.buffer, {}, true};
  else
    write_to(buffer_of(node.result), old, graph.spec(node.result));
}

void Host::run_opaque(const Node& node, RegionLowerer lower_region) {
  const Control control = node.primitive->lowering.control;
  if (control == Control::none) return call_host(node);
  ControlNode lowered{graph.params_of(node), {}, {}};
  for (const ValueId operand : node.operands) lowered.operands.push_back(claim(operand));
  for (std::size_t i = 0; i < node.result_count; ++i)
    lowered.is_wanted.push_back(reads_left_[node.result_at(i)] > 0);
  const std::vector<Home> results =
      (control == Control::loop ? lower_loop : lower_branch)(out, lowered, lower_region);
  for (std::size_t i = 0; i < results.size(); ++i) homes_[node.result_at(i)] = results[i];
}

void Host::call_host(const Node& node) {
  loops::Values buffers;
  std::vector<Spec> operands, results;
  for (const ValueId operand : node.operands) {
    buffers.push_back(buffer_of(operand));
    operands.push_back(graph.spec(operand));
  }
  for (std::size_t i = 0; i < node.result_count; ++i) {
    buffers.push_back(buffer_of(node.result_at(i)));
    results.push_back(graph.spec(node.result_at(i)));
  }
  const auto make = [primitive = node.primitive, params = graph.params_of(node),
                     location = node.location](std::span<const Spec> from,
                                               std::span<const Spec> to) {
    const HostFunction function = primitive->lowering.host_call(params, from, to, location);
    return primitive->lowering.takes_device_memory ? function : on_any_device(function, from, to);
  };
  // Named sizes follow the buffers as arguments, and the function is then made at each call.
  const Shape named = named_sizes_in(operands, results);
  const HostFunction fixed = named.empty() ? make(operands, results) : nullptr;
  const auto run = [=, count = buffers.size()](loops::CallFrame& frame,
                                               const loops::Bits* arguments) {
    SmallVector<void*, 8> pointers;
    for (std::size_t i = 0; i < count; ++i) pointers.push_back(loops::unpack<void*>(arguments[i]));
    if (fixed)
      fixed(frame, pointers);
    else
      make(with_values(operands, named, arguments + count),
           with_values(results, named, arguments + count))(frame, pointers);
    return loops::Bits{0};
  };
  for (const Dim size : named) buffers.push_back(out.size(size));
  buffers.push_back(out.size(results[0].shape.count()));  // for a callee that is printed as C
  out.call({node.primitive->name, run}, i64, buffers);
}

void Host::retire(const Statement& statement) {
  for (const Statement::Read& read : statement.reads) --reads_left_[read.root];
}

std::vector<Home> Host::outputs() const {
  std::vector<Home> homes;
  for (const ValueId output : graph.outputs) homes.push_back(homes_[bytes_of(graph, output)]);
  return homes;
}

Value Host::buffer_of(ValueId root) {
  Home& home = homes_[root];
  if (home.buffer.exists()) return home.buffer;
  const Value buffer =
      out.allocate(graph.spec(root).dtype, graph.spec(root).shape.count(), loops::Space::workspace);
  if (!home.scalars.empty()) write_to(buffer, home, graph.spec(root));
  home.is_owned = true;
  return home.buffer = buffer;
}

Value Host::scalar_of(const Element& element) const {
  const Home& home = homes_[element.root];
  return element.index.is_constant() && !home.scalars.empty() ? home.scalars[element.index.offset]
                                                              : Value{};
}

Value Host::load(const Element& element) {
  if (within_runs_[element.root] != no_id) return {&out, within_runs_[element.root]};
  const Value scalar = scalar_of(element);
  return scalar.exists() ? scalar : out.load({buffer_of(element.root), element.index});
}

void Host::store(const Element& element, Value value) {
  Home& home = homes_[element.root];
  home.scalars.resize(graph.spec(element.root).shape.count());
  home.scalars[element.index.offset] = value;
}

void Host::repeat(loops::LoopKind /*kind*/, Dim extent, FunctionRef<void(Value)> body) {
  for (std::int64_t i = 0; i < extent; ++i) body(out.size(i));
}

}  // namespace cotan::detail
