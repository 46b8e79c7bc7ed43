#include "graph/primitive.hpp"

#include <algorithm>
#include <map>

namespace cotan::detail {
namespace {

std::vector<const Primitive*>& savable_list() {
  static auto* const list = new std::vector<const Primitive*>{&literal_p};
  return *list;
}

}  // namespace

Savable::Savable(std::initializer_list<const Primitive*> primitives) {
  savable_list().insert(savable_list().end(), primitives);
}

std::span<const Primitive* const> Savable::all() { return savable_list(); }

const Primitive* Savable::find(std::string_view name) {
  static const auto* const by_name = [] {
    auto* const table = new std::map<std::string_view, const Primitive*>;
    for (const Primitive* primitive : all()) table->emplace(primitive->name, primitive);
    return table;
  }();
  const auto found = by_name->find(name);
  return found == by_name->end() ? nullptr : found->second;
}

bool has_effects(const Primitive& primitive, const Params& params) {
  return primitive.is_effect || std::ranges::any_of(params.regions, [](const Region& region) {
           return std::ranges::any_of(region->nodes, [&](const Node& node) {
             return has_effects(*node.primitive, region->params_of(node));
           });
         });
}

Params literal_params(Scalar value, const Spec& spec) {
  return {{static_cast<std::int64_t>(spec.dtype), spec.weak ? 1 : 0,
           static_cast<std::int64_t>(loops::to_bits(value, spec.dtype))}};
}

Scalar literal_value(const Params& params) {
  return loops::from_bits(static_cast<loops::Bits>(params.ints[2]),
                          static_cast<DType>(params.ints[0]));
}

const Primitive literal_p{
    .name = "literal",
    .infer = [](const OperandSpecs&, const Params& params) -> Specs {
      return {{static_cast<DType>(params.ints[0]), {}, params.ints[1] != 0}};
    },
    .lowering = {.element =
                     [](Lowering& at, const Position&) {
                       return at.out().constant(literal_value(at.params()), at.result().dtype);
                     }},
};

Position broadcast_position(const Position& position, const Shape& shape) {
  Position source(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] != 1) source[axis] = position[position.size() - shape.size() + axis];
  return source;
}

loops::Affine flat_index(const Position& position, const Shape& shape) {
  loops::Affine index;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    index = index * shape[axis] + position[axis];
  return index;
}

}  // namespace cotan::detail
