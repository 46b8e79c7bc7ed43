#include "libraries/prob/model/layout.hpp"

#include "libraries/prob/distributions/define.hpp"

namespace cotan::prob::impl {
namespace {

Slot slot_of(const Statement& statement) {
  Slot slot{statement.name, statement.shape, statement.support.is_discrete() ? i64 : f64};
  if (statement.kind == Statement::Kind::record) {
    const DType dtype = statement.value.dtype();
    slot.dtype = is_floating(dtype) ? f64 : dtype == bool_ ? bool_ : i64;
  } else if (!slot.is_discrete()) {
    slot.free_size = statement.free_size();
  }
  if (statement.support.kind() == Constraint::Kind::counts)
    slot.prior = Slot::Prior::counts;
  else if (!statement.distribution && is_whole_line(statement.support))
    slot.prior = Slot::Prior::flat_line;
  else if (statement.distribution && statement.distribution->definition().normal_mean.has_value())
    slot.prior = Slot::Prior::normal;
  return slot;
}

}  // namespace

bool Slot::holds(const Statement& statement) const {
  return shape == statement.shape && is_discrete() == statement.support.is_discrete() &&
         (is_discrete() || free_size == statement.free_size());
}

Array Slot::read(const Array& values) const {
  return values(slice(offset, offset + size)).reshape(shape);
}

Array Slot::read(const Vector& values) const {
  return array(std::span(values).subspan(offset, size)).reshape(shape);
}

Layout::Layout(const Statements& statements, std::initializer_list<Statement::Kind> kinds) {
  for (const Statement& statement : statements)
    if (std::ranges::count(kinds, statement.kind) > 0) add(slot_of(statement));
}

void Layout::add(Slot slot) {
  slot.offset = size_;
  slot.size = count_of(slot.shape);
  size_ += slot.size;
  signature_ +=
      fmt::format("{:?}{}{},{};", slot.name, cotan::to_string(Spec{slot.dtype, slot.shape}),
                  slot.free_size, static_cast<int>(slot.prior));
  positions_[slot.name] = slots_.size();
  slots_.push_back(std::move(slot));
}

const Slot* Layout::find(const std::string& name) const {
  const auto found = positions_.find(name);
  return found == positions_.end() ? nullptr : &slots_[found->second];
}

List Layout::values_in(const Statements& statements) const {
  List values;
  for (const Statement& statement : statements)
    if (statement.value.has_value() && find(statement.name) != nullptr)
      values.push_back(statement.value);
  return values;
}

Outline::Outline(const Program& program) {
  const Array zero[] = {array(Vector{0})};
  (void)detail::record_graph(zero, [&](std::span<const Array> inputs) {
    const detail::Assumptions assumptions(inputs, zero);
    const auto refuse = [&](const std::string& name) {
      if (assumptions.reads().empty())
        fail("the model has no unknown named {:?}, to condition, fix or start", name);
    };
    const Statements statements =
        run_model(program, {.unknown = [&](Statement& each) { each.take_any(inputs[0](0)); },
                            .unmatched = refuse,
                            .checks_data = true});
    is_dynamic = !assumptions.reads().empty();
    state = state_layout(statements);
    draw = draw_layout(statements);
    for (const Statement& statement : statements) kinds.push_back(statement.kind);
    return detail::Arrays();
  });
}

void fail_on_change(const std::string& name) {
  fail(
      "the latent variables must keep their names and shapes while they move by gradients, and "
      "{:?} comes, "
      "goes or changes its shape. Use Gibbs, with MetropolisHastings or ParticleGibbs for the "
      "variables that decide that",
      name);
}

Statements run_at_coordinates(const Program& program, const Layout& layout,
                              const Array& coordinates) {
  std::size_t count = 0, offset = 0;
  const auto take = [&](Statement& each) {
    if (count == layout.slots().size()) fail_on_change(each.name);
    const Slot& slot = layout.slots()[count++];
    if (slot.name != each.name || !slot.holds(each)) fail_on_change(each.name);
    each.take_coordinates(coordinates(slice(offset, offset + slot.free_size)));
    offset += slot.free_size;
  };
  Statements statements = run_model(program, {.unknown = take});
  if (count < layout.slots().size()) fail_on_change(layout.slots()[count].name);
  return statements;
}

std::int64_t dimension_of(const Layout& layout, std::string_view user) {
  std::size_t total = 0;
  for (const Slot& slot : layout.slots()) {
    if (slot.is_discrete())
      fail(
          "{} needs continuous unknowns, and {:?} is discrete. Sum it out, fix it, or sample with "
          "Gibbs",
          user, slot.name);
    total += slot.free_size;
  }
  return static_cast<std::int64_t>(total);
}

}  // namespace cotan::prob::impl
