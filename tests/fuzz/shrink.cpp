// Tries one small change after another, and keeps each with which the program still fails. A change
// need not be well typed: the program then fails in another way, or not at all.
#include "fuzz/program.hpp"
#include "graph/trace.hpp"

#include <set>

namespace cotan::test::fuzz {
namespace {

using Change = std::function<void(Program&)>;

template <class Visit>
void for_each_block(Block& main, const Visit& visit) {
  visit(main);
  for_each_step(main, [&](Step& step) {
    for (Block& region : step.regions) visit(region);
  });
}

template <class Visit>
void for_each_use(Program& program, const Visit& visit) {
  for_each_block(program.main, [&](Block& block) {
    for (Id& id : block.outputs) visit(id);
    for (Step& step : block.steps) {
      for (auto& [role, id] : step.operands) visit(id);
      for (Id& id : step.carries) visit(id);
    }
  });
}

void remove_unused(Program& program) {
  for (bool has_changed = true; has_changed;) {
    std::set<Id> used;
    for_each_use(program, [&](Id id) { used.insert(id); });
    has_changed = false;
    for_each_block(program.main, [&](Block& block) {
      has_changed |=
          0 < std::erase_if(block.steps, [&](const Step& step) {
            return std::ranges::none_of(step.results, [&](Id id) { return used.contains(id); });
          });
    });
    for (std::size_t i = program.inputs.size(); i-- > 0;)
      if (!used.contains(program.main.inputs[i])) {
        program.inputs.erase(program.inputs.begin() + static_cast<std::ptrdiff_t>(i));
        program.main.inputs.erase(program.main.inputs.begin() + static_cast<std::ptrdiff_t>(i));
      }
  }
}

void replace(Program& program, Id old, Id by) {
  for_each_use(program, [&](Id& id) { id = id == old ? by : id; });
}

void replace_by_input(Program& program, Id old, const Array& value) {
  program.inputs.push_back(value);
  replace(program, old, program.main.inputs.emplace_back(program.id_count++));
}

// The last value of each number, where that can be read.
std::map<Id, Array> values_of(const Program& program) {
  std::map<Id, Array> values;
  const auto keep = [&](Id id, const Array& x) {
    if (const Array known = detail::try_stored(x); known.has_value()) values[id] = known;
  };
  const detail::OptionsScope interpreted({detail::EngineChoice::interpreter});
  try {
    run(program, program.inputs, {.is_plain = true, .watch = keep});
  } catch (const Error&) {  // those before the failure are of use all the same
  }
  return values;
}

// The body of a step alone, on the values that it last had.
Change only_region(const Block& region, const std::map<Id, Array>& values) {
  return [=](Program& program) {
    program.main.steps = region.steps;
    program.main.outputs = region.outputs;
    std::set<Id> outer;
    for_each_use(program, [&](Id id) { outer.insert(id); });
    for_each_step(program.main, [&](const Step& step) {
      for (const Id id : step.results) outer.erase(id);
      for (const Block& inner : step.regions)
        for (const Id id : inner.inputs) outer.erase(id);
    });
    for (const Id id : outer)
      if (values.contains(id)) replace_by_input(program, id, values.at(id));
  };
}

Change resized(std::int64_t from, std::int64_t to, bool keeps_the_end) {
  return [=](Program& program) {
    for (Array& x : program.inputs) {
      std::vector<Index> cuts;
      for (const Dim size : x.shape())
        cuts.emplace_back(size != from    ? slice(0, none)
                          : keeps_the_end ? slice(-to, none)
                                          : slice(0, to));
      x = At(x, cuts).get();
      if ((x.dtype() == i32 || x.dtype() == i64) && keeps_the_end) x = fmod(x, to);  // as an index
    }
  };
}

// The boldest come first.
std::vector<Change> changes_to(const Program& program) {
  const std::map<Id, Array> values = values_of(program);
  std::vector<Change> changes;
  for (const Step& step : program.main.steps)
    for (const Id id : step.results)
      if (program.main.outputs != std::vector{id})
        changes.emplace_back([=](Program& changed) { changed.main.outputs = {id}; });
  for (std::size_t i = 0; i < program.main.outputs.size() && program.main.outputs.size() > 1; ++i)
    changes.emplace_back([=](Program& changed) {
      changed.main.outputs.erase(changed.main.outputs.begin() + static_cast<std::ptrdiff_t>(i));
    });
  for_each_step(program.main, [&](const Step& step) {
    for (const Block& region : step.regions) changes.push_back(only_region(region, values));
    std::vector<Id> operands = step.carries;
    for (const auto& [role, id] : step.operands) operands.push_back(id);
    for (const Id result : step.results) {
      bool is_used = false;
      Program copy = program;
      for_each_use(copy, [&](Id id) { is_used |= id == result; });
      if (!is_used) continue;
      if (values.contains(result))
        changes.emplace_back([=, value = values.at(result)](Program& changed) {
          replace_by_input(changed, result, value);
        });
      for (const Id operand : operands)
        changes.emplace_back([=](Program& changed) { replace(changed, result, operand); });
    }
  });
  std::set<std::int64_t, std::greater<>> sizes;
  for (const Array& x : program.inputs) sizes.insert(x.shape().begin(), x.shape().end());
  for (const std::int64_t size : sizes)
    for (const std::int64_t smaller : std::set<std::int64_t>{1, 2, size / 2, size * 7 / 8})
      for (const bool keeps_the_end : {false, true})
        if (smaller > 0 && smaller < size) changes.push_back(resized(size, smaller, keeps_the_end));
  return changes;
}

}  // namespace

Program shrink(Program program, const std::function<bool(const Program&)>& fails) {
  for (bool has_shrunk = true; std::exchange(has_shrunk, false);) {
    std::vector<Change> changes = changes_to(program);
    for (std::size_t i = 0; i < changes.size(); ++i) {
      Program changed = program;
      changes[i](changed);
      remove_unused(changed);
      if (!fails(changed)) continue;
      program = std::move(changed);
      changes = changes_to(program);
      has_shrunk = true;
    }
  }
  return program;
}

}  // namespace cotan::test::fuzz
