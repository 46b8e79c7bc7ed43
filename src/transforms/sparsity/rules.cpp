#include "transforms/sparsity/rules.hpp"

#include "ops/cumulative.hpp"
#include "ops/selection.hpp"

namespace cotan::detail::sparsity {
namespace {

using Kind = Selection::Axis::Kind;

// A user's primitive may have any name, but it has a payload.
std::string_view name_of(const Graph& graph, const Node& node) {
  return graph.params_of(node).payload ? "" : node.primitive->name;
}

// One node with what is known of its operands. As a Lowering, it serves only the rules of views.
class Use final : public Lowering {
 public:
  Use(Sets& all_sets, const Graph& graph, const Node& node, std::span<Fact> operands)
      : Lowering(graph, node), sets(all_sets), facts(operands) {}

  Sets& sets;
  std::span<Fact> facts;

  const Elements& operator[](std::size_t i) const { return facts[i].elements; }
  [[nodiscard]] Elements spread(std::size_t i) const {
    return broadcast((*this)[i], operand(i).shape, result().shape);
  }

 private:
  [[noreturn]] static void refuse() { bug("a view's rule emits code"); }
  loops::Builder& out() override { refuse(); }
  loops::Value read(std::size_t, const Position&) override { refuse(); }
  void for_each(loops::LoopKind, const Shape&, FunctionRef<void(const Position&)>) override {
    refuse();
  }
  void write(const Position&, loops::Value) override { refuse(); }
  loops::Value result_buffer() override { refuse(); }
};

Elements through_where(const Use& op) {
  const Elements a = op.spread(1), b = op.spread(2);
  if (!op.facts[0].constant.has_value()) return united(op.sets, a, b);
  const Elements condition = op.spread(0);
  if (condition.is_uniform()) return condition.is(zero) ? b : a;
  std::vector<SetId> each(condition.held());
  for (std::size_t i = 0; i < each.size(); ++i) each[i] = condition[i] == zero ? b[i] : a[i];
  return Elements(std::move(each));
}

// A gradient is full of zeros that pad its slices. A Hessian is tight only if they are followed.
Elements through_elementwise(const Use& op, std::string_view name) {
  if (name == "where") return through_where(op);
  if (name == "scale" || name == "multiply") return multiplied(op.sets, op.spread(0), op.spread(1));
  if (name == "multiply_add")
    return united(op.sets, multiplied(op.sets, op.spread(0), op.spread(1)), op.spread(2));
  const bool keeps_zero =
      name == "add" || name == "subtract" || name == "negative" || name == "convert";
  Elements all = keeps_zero ? zero : independent;
  for (std::size_t i = 0; i < op.operand_count(); ++i) all = united(op.sets, all, op.spread(i));
  return all;
}

// A view is affine, so its origin and one step along each axis describe it.
Elements through_view(const Use& op, const LoweringRule& rule) {
  const Shape& shape = op.result().shape;
  if (op[0].is_uniform()) return op[0];
  const auto source = [&](const Position& position) {
    return flat_index(rule.view(op, position), op.operand(0).shape).offset.value();
  };
  const std::int64_t start = source(Position(shape.size()));
  Ints strides;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Position step(shape.size());
    step[axis].offset = 1;
    strides.push_back(source(step) - start);
  }
  return picked(op[0], offsets_of(shape, start, strides));
}

Elements through_reduction(const Use& op, loops::Reduction kind) {
  const Elements all = reduced(op.sets, op[0], op.operand(0).shape, op.params().ints);
  return kind == loops::Reduction::sum ? all : united(op.sets, all, independent);
}

Elements through_product(const Use& op) {
  const Shape& shape = op.result().shape;
  const std::size_t last = shape.size() - 1;
  const bool is_transposed[] = {op.params().ints[0] != 0, op.params().ints[1] != 0};
  const std::size_t depth_axes[] = {is_transposed[0] ? last - 1 : last,
                                    is_transposed[1] ? last : last - 1};
  std::int64_t depth = op.operand(0).shape[depth_axes[0]];

  Elements sides[] = {op[0], op[1]};
  std::vector<std::int64_t> starts[2];
  std::int64_t steps[2] = {};
  const bool is_one_uniform = op[0].is_uniform() || op[1].is_uniform();
  for (const std::size_t i : {0, 1}) {
    Shape own = op.operand(i).shape;
    if (is_one_uniform) {  // then a row's terms are united once, and not for each column
      sides[i] = reduced(op.sets, op[i], own, {static_cast<std::int64_t>(depth_axes[i])});
      own[depth_axes[i]] = depth = 1;
    }
    Ints strides = strides_of(own);
    steps[i] = std::exchange(strides[depth_axes[i]], 0);
    if (is_transposed[i]) std::swap(strides[last - 1], strides[last]);
    starts[i] = offsets_of(shape, 0, strides);
  }
  std::vector<SetId> each(count_of(shape), zero);
  for (std::size_t i = 0; i < each.size(); ++i)
    for (std::int64_t k = 0; k < depth; ++k)
      each[i] = op.sets.unite(each[i], op.sets.multiply(sides[0][starts[0][i] + k * steps[0]],
                                                        sides[1][starts[1][i] + k * steps[1]]));
  return Elements(std::move(each));
}

Elements through_concatenate(const Use& op) {
  const Shape& shape = op.result().shape;
  const std::size_t axis = op.params().ints[0];
  const Ints strides = strides_of(shape);
  std::vector<SetId> each(count_of(shape));
  std::int64_t start = 0;
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    std::size_t next = 0;
    for (const std::int64_t target : offsets_of(op.operand(i).shape, start, strides))
      each[target] = op[i][next++];
    start += op.operand(i).shape[axis].value() * strides[axis];
  }
  return Elements(std::move(each));
}

// Each total takes in the one before it, which in a recurrence has been multiplied by a factor.
Elements through_running_total(const Use& op) {
  const auto [axis, is_reverse] = Direction::of(op.params());
  const bool has_factors = op.operand_count() == 2;
  if (op[0].is_uniform() && !has_factors) return op[0];
  const Shape& shape = op.result().shape;
  const std::size_t length = shape[axis].value(), stride = strides_of(shape)[axis];
  if (length == 1) return op[0];
  std::vector<SetId> each(count_of(shape));
  for (std::size_t turn = 0; turn < each.size(); ++turn) {
    const std::size_t i = is_reverse ? each.size() - 1 - turn : turn;
    const SetId before =
        turn / stride % length == 0 ? zero : each[is_reverse ? i + stride : i - stride];
    each[i] = op.sets.unite(has_factors ? op.sets.multiply(before, op[1][i]) : before, op[0][i]);
  }
  return Elements(std::move(each));
}

Elements through_sort(const Use& op) {
  const Shape& shape = op.result().shape;
  const Ints last{static_cast<std::int64_t>(shape.size()) - 1};
  return broadcast(reduced(op.sets, op[0], shape, last), reduced_shape(shape, last, true), shape);
}

// These two read the params that ops/selection.cpp writes.
// The elements that a gather or an update selects. An index that is not known may be any, so its
// axis is taken as one entry, which stands for all.
struct Selected {
  Ints unknown_axes;
  Shape array_shape;                  // with 1 for those axes
  Shape shape;                        // of the selection
  std::vector<std::int64_t> offsets;  // into `array_shape`, or -1 for one that is skipped

  // The index arrays are the operands from `first` on.
  Selected(const Use& op, std::size_t first) : array_shape(op.operand(0).shape) {
    const Selection selection = selection_of(op.params());
    Shape among;
    std::vector<std::pair<std::size_t, std::size_t>> known;  // an axis and its operand
    for (std::size_t axis = 0, next = first; axis < selection.axes.size(); ++axis) {
      if (selection.axes[axis].kind != Kind::indexed) continue;
      among = *try_broadcast(among, op.operand(next).shape);
      if (op.facts[next].constant.has_value()) {
        known.emplace_back(axis, next);
      } else {
        unknown_axes.push_back(static_cast<std::int64_t>(axis));
        array_shape[axis] = 1;
      }
      ++next;
    }
    shape = selection.shape(among);

    const Ints array_strides = strides_of(array_shape);
    std::int64_t start = 0;
    Ints strides;
    for (std::size_t axis = 0; axis < selection.axes.size(); ++axis) {
      const Selection::Axis& part = selection.axes[axis];
      if (part.kind != Kind::indexed) start += part.start.value() * array_strides[axis];
      if (part.kind == Kind::window) strides.push_back(part.step.value() * array_strides[axis]);
    }
    const std::size_t later_windows = strides.size() - selection.index_axis;
    for (std::size_t i = 0; i < among.size(); ++i) strides.insert(selection.index_axis, 0);
    offsets = offsets_of(shape, start, strides);

    for (const auto& [axis, operand] : known) {
      Shape aligned = op.operand(operand).shape;
      for (std::size_t i = 0; i < later_windows; ++i) aligned.push_back(1);
      const std::vector<std::int64_t> indices =
                                          op.facts[operand].constant.to_vector<std::int64_t>(),
                                      sources = broadcast_offsets(aligned, shape);
      for (std::size_t i = 0; i < offsets.size(); ++i) {
        const std::int64_t index = indices[sources[i]];
        offsets[i] = index < 0 || offsets[i] < 0 ? -1 : offsets[i] + index * array_strides[axis];
      }
    }
  }
};

Elements through_gather(const Use& op) {
  if (op[0].is_uniform()) return op[0];
  const Selected selected(op, 1);
  return picked(reduced(op.sets, op[0], op.operand(0).shape, selected.unknown_axes),
                selected.offsets);
}

Elements through_update(const Use& op) {
  if (op[0].is_uniform() && op[1].is(op[0][0]) && op[0][0] <= independent) return op[0];
  const Selected selected(op, 2);
  const Elements values = broadcast(op[1], op.operand(1).shape, selected.shape);
  const bool is_certain = selected.unknown_axes.empty();
  const bool overwrites = is_certain && combine_of(op.params()) == Combine::set;

  Elements written = is_certain ? std::move(op.facts[0].elements) : Elements(zero);
  const std::span<SetId> each = written.writable(count_of(selected.array_shape));
  for (std::size_t i = 0; i < selected.offsets.size(); ++i)
    if (const std::int64_t target = selected.offsets[i]; target >= 0)
      each[target] = overwrites ? values[i] : op.sets.unite(each[target], values[i]);
  if (is_certain) return written;
  return united(op.sets, op[0], broadcast(written, selected.array_shape, op.result().shape));
}

}  // namespace

bool wants_constant(const Graph& graph, const Node& node, std::size_t operand) {
  const std::string_view name = name_of(graph, node);
  if (name == "convert") return graph.spec(node.operands[0]).dtype == bool_;  // a mask
  return (name == "where" && operand == 0) || (name == "gather" && operand >= 1) ||
         (name == "update" && operand >= 2);
}

Elements apply_rule(Sets& sets, const Graph& graph, const Node& node, std::span<Fact> operands) {
  const Use op(sets, graph, node, operands);
  const Primitive& primitive = *node.primitive;
  const LoweringRule& rule = primitive.lowering;
  const std::string_view name = name_of(graph, node);
  if (node.result_count == 1 && op.result().shape.count() == 0) return zero;

  if (primitive.is_elementwise) return through_elementwise(op, name);
  if (primitive.keeps_bytes) return op[0];
  if (rule.view) return through_view(op, rule);
  if (rule.reduction) return through_reduction(op, *rule.reduction);
  if (rule.is_product) return through_product(op);
  if (name == "concatenate") return through_concatenate(op);
  if (name == "gather") return through_gather(op);
  if (name == "update") return through_update(op);
  if (name == "sort") return through_sort(op);
  if (name == "cumsum" || name == "cumprod" || name == "cummin" || name == "cummax" ||
      name == "recurrence")
    return through_running_total(op);

  SetId all = independent;
  for (const Fact& operand : operands) all = sets.unite(all, total(sets, operand.elements));
  return all;
}

}  // namespace cotan::detail::sparsity
