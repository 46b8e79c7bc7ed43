#include "compile/control.hpp"

#include "compile/roots.hpp"
#include "ops/loop.hpp"
#include "ops/tape.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::int64_t first_tape_steps = 32;

struct Variable {
  Spec spec;
  Value buffer;

  /// A large one takes the memory of `reusable`, if that is free.
  Variable(Builder& out, Spec type, const Home& reusable = {}) : spec(std::move(type)) {
    if (is_tiny(spec))
      buffer = out.allocate(spec.dtype, spec.shape.count());
    else
      buffer = reusable.is_owned ? reusable.buffer
                                 : out.allocate(spec.dtype, spec.shape.count(), Space::workspace);
  }

  [[nodiscard]] Home read() const {
    return is_tiny(spec) ? as_scalars({buffer}, spec) : Home{buffer, {}, true};
  }
};

// All at once: a new value may lie in another variable's memory.
void assign(std::span<const Variable> variables, std::span<Home> values) {
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const Variable& own = variables[i];
    const auto holds_it = [&](const Variable& other) {
      return &other != &own && values[i].buffer.exists() && other.buffer.id == values[i].buffer.id;
    };
    if (is_tiny(own.spec)) {
      values[i] = as_scalars(values[i], own.spec);
    } else if (std::ranges::any_of(variables, holds_it)) {
      const Variable spare(*own.buffer.builder, own.spec);
      write_to(spare.buffer, values[i], own.spec);
      values[i] = spare.read();
    }
  }
  for (std::size_t i = 0; i < variables.size(); ++i)
    write_to(variables[i].buffer, values[i], variables[i].spec);
}

Graph with_outputs(Graph graph, const Flags& is_kept) {
  std::size_t next = 0;
  std::erase_if(graph.outputs, [&](ValueId) { return !is_kept[next++]; });
  remove_dead_nodes(graph);
  return graph;
}

bool mentions_tapes(const Graph& graph) {
  const auto in_regions = [](const Params& params) {
    return std::ranges::any_of(params.regions,
                               [](const Region& region) { return mentions_tapes(*region); });
  };
  return std::ranges::count(graph.specs, tape_dtype, &Spec::dtype) > 0 ||
         std::ranges::any_of(graph.params, in_regions);
}

class LoopWriter {
 public:
  LoopWriter(Builder& out, const ControlNode& node)
      : out_(out), node_(node), form_(LoopForm::of(node.params)), body_(*node.params.regions[0]) {
    choose_outputs();
    count_ = form_.length ? out.size(*form_.length)
                          : max(as_scalars(node.operands[0], index_spec).scalars[0], 0);
  }

  std::vector<Home> write(RegionLowerer lower_region) {
    prepare_inputs();
    prepare_stacks();
    const Graph body = with_outputs(body_, is_kept_);
    // Tapes that a step makes and does not pass on are freed at its end.
    const auto is_tape = [&](ValueId output) { return body.spec(output).dtype == tape_dtype; };
    const Value mark = mentions_tapes(body) && std::ranges::none_of(body.outputs, is_tape)
                           ? tapes::mark(out_)
                           : Value{};
    const Address steps{out_.allocate(i64, 1)};
    out_.store(steps, form_.is_conditional ? out_.size(0) : count_);

    const LoopKind kind = form_.length && carries_.empty() ? LoopKind::lanes : LoopKind::open;
    out_.loop(kind, out_.size(0), count_, 1, [&](Value step) {
      if (form_.is_conditional) {
        out_.leave_if(!carries_[0].read().scalars[0]);
        out_.store(steps, step + 1);
        grow_tapes(step);
      }
      out_.leave_if(out_.has_failed());
      write_step(body, form_.is_reverse ? count_ + -1 + step * -1 : step, lower_region);
      if (mark.exists()) tapes::release(mark);
    });
    clear_indices_on_failure();
    return results(out_.load(steps));
  }

 private:
  // An array with a slice for each step: in a buffer, or on the tape whose handle a variable holds.
  struct Stack {
    Spec slice;
    Value buffer;
    std::optional<Address> handle;
  };

  // A carry is kept if it is wanted, or if something that is kept depends on it.
  void choose_outputs() {
    is_kept_.assign(node_.is_wanted.begin() + 1, node_.is_wanted.end());
    if (form_.is_conditional) is_kept_[0] = true;
    for (bool grew = true; std::exchange(grew, false);) {
      std::vector<ValueId> kept;
      for (std::size_t i = 0; i < is_kept_.size(); ++i)
        if (is_kept_[i]) kept.push_back(body_.outputs[i]);
      const PerValue<bool> is_needed = needed_values(body_, kept);
      for (std::size_t i = 0; i < form_.carries; ++i)
        if (is_needed[body_.inputs[1 + i]] && !is_kept_[i]) is_kept_[i] = grew = true;
    }
  }

  [[nodiscard]] const Spec& input(std::size_t i) const { return body_.spec(body_.inputs[i]); }
  [[nodiscard]] Value elements(Value steps, const Spec& slice) const {
    const Value each = out_.size(slice.shape.count());
    return min(steps, INT64_MAX / max(each, 1)) * each;  // too many is then an error, and not a few
  }

  void prepare_inputs() {
    inputs_ = node_.operands;
    std::vector<Home> initial;
    for (std::size_t i = 1; i < inputs_.size(); ++i) {
      Home& home = inputs_[i];
      if (i <= form_.carries) {
        if (is_kept_[i - 1]) carries_.emplace_back(out_, input(i), initial.emplace_back(home));
      } else if (i <= form_.carries + form_.sequences) {
        sequences_.push_back(form_.length ? memory_of(home, input(i)) : open_tape(home, input(i)));
      } else if (is_tiny(input(i))) {
        home.scalars = as_scalars(home, input(i)).scalars;
      }
      home.is_owned = false;
    }
    assign(carries_, initial);
  }

  Value memory_of(const Home& home, const Spec& slice) {
    if (home.buffer.exists()) return home.buffer;
    const Spec whole{slice.dtype, with_batch(*form_.length, slice.shape)};
    const Value buffer = out_.allocate(whole.dtype, whole.shape.count(), Space::workspace);
    write_to(buffer, home, whole);
    return buffer;
  }

  Value open_tape(const Home& home, const Spec& slice) {
    const Value handle = as_scalars(home, {tape_dtype}).scalars[0];
    return out_.buffer_at(tapes::readable(handle, slice.dtype, elements(count_, slice)),
                          slice.dtype);
  }

  void prepare_stacks() {
    const Value room = form_.is_conditional ? min(count_, first_tape_steps) : count_;
    for (std::size_t i = form_.carries; i < is_kept_.size(); ++i) {
      if (!is_kept_[i]) continue;
      Stack& stack = stacks_.emplace_back(Stack{body_.spec(body_.outputs[i]), {}, {}});
      const DType dtype = stack.slice.dtype;
      if (form_.length)
        stack.buffer =
            out_.allocate(dtype, *form_.length * stack.slice.shape.count(), Space::workspace);
      else
        out_.store(stack.handle.emplace(Address{out_.allocate(tape_dtype, 1)}),
                   tapes::create(out_, dtype, elements(room, stack.slice)));
    }
    out_.store(room_ = {out_.allocate(i64, 1)}, room);
  }

  void resize_tapes(Value steps) {
    for (const Stack& stack : stacks_)
      out_.store(*stack.handle,
                 tapes::resize(out_.load(*stack.handle), elements(steps, stack.slice)));
  }

  void grow_tapes(Value step) {
    if (stacks_.empty()) return;
    out_.branch(step == out_.load(room_), [&] {
      out_.store(room_, min(2 * step, count_));
      resize_tapes(out_.load(room_));
    });
  }

  void write_step(const Graph& body, Value index, RegionLowerer lower_region) {
    const auto slice_of = [&](Value buffer, const Spec& slice) {
      return out_.offset({buffer, affine(index) * slice.shape.count()});
    };
    std::vector<Home> inputs = inputs_;
    inputs[0] = {.scalars = {index}};
    for (std::size_t i = 0, next = 0; i < form_.carries; ++i)
      if (is_kept_[i]) inputs[1 + i] = carries_[next++].read();
    for (std::size_t i = 0, at = 1 + form_.carries; i < form_.sequences; ++i, ++at)
      inputs[at] = {slice_of(sequences_[i], input(at))};
    // These come first, so that the body's kernels can be made to write straight into them.
    Values places;
    for (const Stack& stack : stacks_)
      places.push_back(slice_of(
          stack.handle ? out_.buffer_at(out_.load(*stack.handle), stack.slice.dtype) : stack.buffer,
          stack.slice));

    std::vector<Home> outputs = lower_region(body, inputs);
    for (std::size_t i = 0; i < stacks_.size(); ++i) {
      const Home& slice = outputs[carries_.size() + i];
      write_to(places[i], is_tiny(stacks_[i].slice) ? as_scalars(slice, stacks_[i].slice) : slice,
               stacks_[i].slice);
    }
    assign(carries_, outputs);
  }

  // A failure leaves slices unwritten, and the code after the loop still runs. It trusts an index
  // that the loop was to check, and 0 is what a failed check gives. Only loops read tapes.
  void clear_indices_on_failure() {
    for (const Stack& stack : stacks_) {
      if (stack.handle || !is_integer(stack.slice.dtype)) continue;
      out_.branch(out_.has_failed(), [&] {
        out_.loop(LoopKind::open, *form_.length * stack.slice.shape.count(), [&](Value i) {
          out_.store({stack.buffer, affine(i)}, out_.constant(0, stack.slice.dtype));
        });
      });
    }
  }

  std::vector<Home> results(Value steps) {
    if (form_.is_conditional) resize_tapes(steps);
    std::vector<Home> homes{{.scalars = {steps}}};
    for (std::size_t i = 0, carry = 0, next = 0; i < is_kept_.size(); ++i) {
      Home& home = homes.emplace_back();
      if (!is_kept_[i]) continue;
      if (i < form_.carries)
        home = carries_[carry++].read();
      else if (const Stack& stack = stacks_[next++]; stack.handle)
        home.scalars = {out_.load(*stack.handle)};
      else
        home = {stack.buffer, {}, true};
    }
    return homes;
  }

  Builder& out_;
  const ControlNode& node_;
  LoopForm form_;
  const Graph& body_;
  Flags is_kept_;  // for each of the body's outputs
  Value count_;
  std::vector<Home> inputs_;
  std::vector<Variable> carries_;
  Values sequences_;
  std::vector<Stack> stacks_;
  Address room_;  // the steps that the tapes have room for
};

}  // namespace

std::vector<Home> lower_loop(Builder& out, const ControlNode& node, RegionLowerer lower_region) {
  return LoopWriter(out, node).write(lower_region);
}

std::vector<Home> lower_branch(Builder& out, const ControlNode& node, RegionLowerer lower_region) {
  const std::vector<Region>& regions = node.params.regions;
  const std::span<const Home> inputs = std::span(node.operands).subspan(1);
  std::vector<Variable> results;
  Flags is_taken(inputs.size());
  for (std::size_t i = 0; i < node.is_wanted.size(); ++i) {
    if (!node.is_wanted[i]) continue;
    Home reusable;
    for (const Region& region : regions) {
      const std::optional<std::size_t> source =
          reusable.is_owned ? std::nullopt : updated_input(*region, region->outputs[i]);
      if (!source || is_taken[*source]) continue;
      is_taken[*source] = true;
      reusable = inputs[*source];
    }
    results.emplace_back(out, regions[0]->spec(regions[0]->outputs[i]), reusable);
  }

  // The first way is also the last resort, so that the results are set whatever the index.
  const Value index = as_scalars(node.operands[0], {i64}).scalars[0];
  for (std::size_t k = 0; k < regions.size(); ++k)
    out.branch(k > 0 ? index == k : (index <= 0) | (index >= regions.size()), [&] {
      std::vector<Home> outputs = lower_region(with_outputs(*regions[k], node.is_wanted), inputs);
      assign(results, outputs);
    });

  std::vector<Home> homes;
  for (std::size_t i = 0, next = 0; i < node.is_wanted.size(); ++i)
    homes.push_back(node.is_wanted[i] ? results[next++].read() : Home{});
  return homes;
}

}  // namespace cotan::detail
