#include "libraries/prob/kernels/conditional.hpp"

namespace cotan::prob::impl {
namespace {

const Vector no_coordinates;

std::vector<Slot> packed(std::vector<Slot> block, bool is_raw) {
  std::size_t offset = 0;
  for (Slot& slot : block) {
    slot.offset = offset;
    if (!is_raw) slot.size = slot.free_size;
    offset += slot.size;
  }
  return block;
}

const Slot* find_in(const std::vector<Slot>& block, const std::string& name) {
  const auto found = std::ranges::find(block, name, &Slot::name);
  return found == block.end() ? nullptr : &*found;
}

Array part_of(const Array& position, const Slot& slot) {
  return position(slice(slot.offset, slot.offset + slot.size));
}

// The body gives the density and whether it is possible. Choosing between them after the gradient
// keeps that choice out of every slope.
Routine::Wrapper finishing(bool has_gradient, std::optional<Forward> forward) {
  return [=](const Routine::Body& body, const List& inputs) {
    const auto at = [&](const Array& position) {
      const List results = body({position, inputs[1], inputs[2]});
      return std::pair{results[0], results[1]};
    };
    const auto density = [](const std::pair<Array, Array>& pair) {
      return where(pair.second, pair.first, -infinity);
    };
    if (!has_gradient) return List{density(at(inputs[0])), zeros({0})};
    const auto [pair, gradient] = forward && !can_read(inputs[0])
                                      ? value_and_grad(at, *forward)(inputs[0])
                                      : value_and_grad(at)(inputs[0]);
    return List{density(pair), gradient};
  };
}

}  // namespace

Conditional::Conditional(Structures& structures, Generator& generator, std::vector<Slot> block,
                         Options options)
    : structures_(structures),
      generator_(generator),
      block_(packed(std::move(block), options.is_raw)),
      options_(std::move(options)) {
  point.position.resize(block_.empty() ? 0 : block_.back().offset + block_.back().size);
  point.gradient.resize(options_.has_gradient ? dim() : 0);
}

const std::string& Conditional::name_at(std::size_t coordinate) const {
  return std::ranges::find_if(
             block_, [&](const Slot& slot) { return coordinate < slot.offset + slot.size; })
      ->name;
}

// Raw positions are written into the held values, so that one routine serves every such block.
Conditional::Routines Conditional::routines_of(Structure& structure) const {
  const std::vector<Slot> moved = options_.is_raw ? std::vector<Slot>() : block_;
  std::string names;
  for (const Slot& slot : moved) names += fmt::format("{:?}", slot.name);
  const Problem* problem = &structures_.problem;
  const Layout* layout = &structure.layout;
  const auto run = [=](const List& inputs) {
    return problem->run_at(*layout, inputs[1], [&](Statement& each) {
      const Slot* slot = find_in(moved, each.name);
      if (slot != nullptr) each.take_coordinates(part_of(inputs[0], *slot));
      return slot != nullptr;
    });
  };
  const std::string skipped = options_.omits_prior ? block_[0].name : "";
  const auto density = [=](const List& inputs) {
    Totals totals = add_up(run(inputs), skipped);
    if (problem->is_tempered) totals.likelihood *= inputs[2](0);
    return List{(totals.prior + totals.likelihood + totals.log_jacobian).astype(f64),
                totals.is_possible};
  };
  const auto unconstrain = [=](const List& inputs) {
    const Statements statements = problem->run_at(*layout, inputs[0]);
    List parts;
    for (const Slot& slot : moved) {
      const Statement& each = unknown_named(statements, slot.name);
      parts.push_back(each.support.unconstrain(each.value));
    }
    return List{flattened(parts)};
  };
  const std::int64_t mode = !options_.has_gradient ? -1
                            : options_.forward     ? options_.forward->chunk
                                                   : 0;
  return {&structure.routine(fmt::format("density {} {} {}", mode, options_.omits_prior, names),
                             density, finishing(options_.has_gradient, options_.forward)),
          &structure.routine("constrain " + names,
                             [=](const List& inputs) { return List{layout->gather(run(inputs))}; }),
          &structure.routine("unconstrain " + names, unconstrain)};
}

void Conditional::write_raw(const Vector& position, Vector& values) const {
  for (const Slot& slot : block_)
    std::copy_n(position.data() + slot.offset, slot.size,
                values.data() + start_.layout().find(slot.name)->offset);
}

bool Conditional::load(const State& state) {
  knows_bystanders_ = false;
  if (state != start_ || structures_.is_dynamic()) {
    if (state.structure != start_.structure) routines_ = routines_of(*state.structure);
    trial_ = start_ = state;
    if (options_.is_raw)
      for (const Slot& slot : block_)
        std::copy_n(state.values.data() + state.layout().find(slot.name)->offset, slot.size,
                    point.position.data() + slot.offset);
    else
      routines_.unconstrain->run({state.values}, {point.position});
    if (options_.is_raw || !structures_.is_dynamic())
      evaluate_in(*routines_.density, start_, point);
    else
      evaluate(point);  // rounding may have moved it onto another path
  }
  const auto is_finite = [](double x) { return std::isfinite(x); };
  return is_finite(point.log_density) && std::ranges::all_of(point.gradient, is_finite);
}

void Conditional::evaluate_in(Routine& density, const State& held, Point& at) const {
  density.run({options_.is_raw ? no_coordinates : at.position, held.values, start_.power},
              {at.log_density, at.gradient});
}

void Conditional::evaluate(Point& at) {
  if (options_.is_raw) write_raw(at.position, trial_.values);
  if (!structures_.is_dynamic()) return evaluate_in(*routines_.density, trial_, at);
  if (routines_.density->try_run(
          {options_.is_raw ? no_coordinates : at.position, trial_.values, start_.power},
          {at.log_density, at.gradient}))
    return;
  const std::optional<Detour> detour = explore(at.position);
  if (!detour) {
    at.log_density = -infinity;
    return;
  }
  evaluate_in(*routines_of(*detour->state.structure).density, detour->state, at);
  at.log_density += detour->correction;
}

void Conditional::store(State& state) {
  if (options_.is_raw && !structures_.is_dynamic()) {
    write_raw(point.position, state.values);
  } else if (!structures_.is_dynamic()) {
    routines_.constrain->run({point.position, start_.values}, {state.values});
  } else if (options_.is_raw ||
             !routines_.constrain->try_run({point.position, start_.values}, {state.values})) {
    const std::optional<Detour> detour = explore(point.position);
    if (!detour) return;  // it was possible only by the compiled code's rounding
    state = detour->state;
    if (!options_.is_raw && state.structure == start_.structure)
      routines_.constrain->run({point.position, start_.values}, {state.values});
    return;
  }
  trial_ = start_ = state;
}

std::optional<Conditional::Detour> Conditional::explore(const Vector& position) {
  const Selection is_moved = [&](const std::string& name) {
    return find_in(block_, name) != nullptr;
  };
  if (!std::exchange(knows_bystanders_, true))
    bystanders_.reset(structures_.replay(start_), is_moved);

  const Array coordinates = array(position);
  const auto choose = [&](Statement& each) {
    const Slot* slot = find_in(block_, each.name);
    if (slot != nullptr ? !slot->holds(each) : options_.must_stay && options_.must_stay(each.name))
      fail_on_change(each.name);
    if (slot == nullptr)
      bystanders_.choose(each, generator_);
    else if (options_.is_raw)
      each.value = slot->read(coordinates);
    else
      each.take_coordinates(part_of(coordinates, *slot));
  };
  Statements statements;
  try {
    statements = run_model(structures_.problem.program, {.unknown = choose, .stops_early = true});
  } catch (const Impossible&) {
    return {};
  }

  Detour detour{structures_.state_of(statements), bystanders_.start_log_prob()};
  detour.state.power = start_.power;
  for (const Slot& slot : block_)
    if (detour.state.layout().find(slot.name) == nullptr) fail_on_change(slot.name);
  for (const Statement& each : statements)
    if (each.is_unknown() && !is_moved(each.name))
      detour.correction -= bystanders_.first_log_prob(each);
  return detour;
}

}  // namespace cotan::prob::impl
