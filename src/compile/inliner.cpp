#include "compile/inliner.hpp"

namespace cotan::detail {

using loops::Value;

class Inliner::NodeLowering final : public Lowering {
 public:
  NodeLowering(Inliner& inliner, const Node& node)
      : Lowering(inliner.graph, node), inliner_(inliner) {}

  loops::Builder& out() override { return inliner_.out; }
  Value read(std::size_t i, const Position& position) override {
    return inliner_.read(node_.operands[i], position);
  }
  void for_each(loops::LoopKind kind, const Shape& shape,
                FunctionRef<void(const Position&)> body) override {
    inliner_.for_each(kind, shape, body);
  }
  void write(const Position& position, Value value) override {
    inliner_.store({node_.result, out().flattened(flat_index(position, result().shape))}, value);
  }
  Value result_buffer() override { return inliner_.buffer_of(node_.result); }

 private:
  Inliner& inliner_;
};

Value Inliner::read(ValueId value, const Position& position) {
  return is_root_[value] ? load(locate(value, position))
                         : compute(*graph.producer(value), position);
}

Value Inliner::compute(const Node& node, const Position& position) {
  const LoweringRule& rule = node.primitive->lowering;
  NodeLowering lowering(*this, node);
  return rule.view ? read(node.operands[0], rule.view(lowering, position))
                   : rule.element(lowering, position);
}

Element Inliner::locate(ValueId value, const Position& position) {
  if (is_root_[value]) return {value, out.flattened(flat_index(position, graph.spec(value).shape))};
  const Node& view = *graph.producer(value);
  return locate(view.operands[0],
                view.primitive->lowering.view(NodeLowering(*this, view), position));
}

void Inliner::run_kernel(const Node& node, bool is_for_gpu) {
  NodeLowering lowering(*this, node);
  const LoweringRule& rule = node.primitive->lowering;
  (is_for_gpu && rule.gpu_kernel ? rule.gpu_kernel : rule.kernel)(lowering);
}

void Inliner::repeat(loops::LoopKind kind, Dim extent, FunctionRef<void(Value)> body) {
  out.loop(kind, extent, body);
}

void Inliner::for_each(loops::LoopKind kind, const Shape& shape,
                       FunctionRef<void(const Position&)> body) {
  if (shape.contains(0)) return;
  Position position(shape.size());
  const auto descend = [&](const auto& self, std::size_t axis) -> void {
    if (axis == shape.size()) return body(position);
    repeat(kind, shape[axis], [&](Value index) {
      position[axis] = out.flattened(affine(index));
      self(self, axis + 1);
    });
  };
  descend(descend, 0);
}

}  // namespace cotan::detail
