#include "compile/host.hpp"

#include "compile/roots.hpp"

namespace cotan::detail {

using loops::Form;
using loops::Value;

Host::Host(const Graph& source, const PerValue<bool>& is_root, loops::Builder& builder)
    : Inliner(source, is_root, builder), homes_(source) {
  const auto parameter = [&](ValueId value, Form form) {
    return out.parameter({graph.spec(value).dtype, form}, graph.spec(value).shape.count());
  };
  for (const ValueId input : graph.inputs)
    homes_[input].buffer = parameter(input, Form::read_only_buffer);
  for (const ValueId output : graph.outputs) {
    outputs_.push_back(parameter(output, Form::buffer));
    Value& home = homes_[bytes_of(graph, output)].buffer;
    if (!home.exists()) home = outputs_.back();
  }
}

void Host::unroll(const Statement& statement) {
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

void Host::start_update(const Node& node) {
  const Value old = buffer_of(node.operands[0]);
  out.copy(buffer_of(node.result), old, graph.spec(node.result).shape.count());
}

void Host::finish() {
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Value home = buffer_of(bytes_of(graph, graph.outputs[i]));
    if (home.id != outputs_[i].id)
      out.copy(outputs_[i], home, graph.spec(graph.outputs[i]).shape.count());
  }
}

Value Host::buffer_of(ValueId root) {
  Home& home = homes_[root];
  if (home.buffer.exists()) return home.buffer;
  home.buffer =
      out.allocate(graph.spec(root).dtype, graph.spec(root).shape.count(), loops::Space::workspace);
  for (std::size_t i = 0; i < home.scalars.size(); ++i)
    out.store({home.buffer, {i}}, home.scalars[i]);
  return home.buffer;
}

Value Host::scalar_of(const Element& element) const {
  const Home& home = homes_[element.root];
  return element.index.is_constant() && !home.scalars.empty() ? home.scalars[element.index.offset]
                                                              : Value{};
}

Value Host::load(const Element& element) {
  const Value scalar = scalar_of(element);
  return scalar.exists() ? scalar : out.load({buffer_of(element.root), element.index});
}

void Host::store(const Element& element, Value value) {
  Home& home = homes_[element.root];
  home.scalars.resize(graph.spec(element.root).shape.count());
  home.scalars[element.index.offset] = value;
  if (home.buffer.exists()) out.store({home.buffer, element.index}, value);
}

void Host::repeat(loops::LoopKind /*kind*/, Dim extent, FunctionRef<void(Value)> body) {
  for (std::int64_t i = 0; i < extent; ++i) body(out.size(i));
}

}  // namespace cotan::detail
