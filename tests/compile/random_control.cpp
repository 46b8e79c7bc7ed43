#include "compile/random_control.hpp"

#include "support/inspect.hpp"

#include <random>

namespace cotan::test {
namespace {

// Up to nine elements are held as scalars. Equal sizes let arrays swap and share memory.
const std::vector<Shape>& state_shapes() {
  static const std::vector<Shape> shapes{{}, {3}, {12}, {12}, {3, 4}, {3, 12}};
  return shapes;
}

struct Scope {
  Arrays state;
  Arrays captures;  // what was there before, or outside
  Arrays integers;  // none is negative
  int depth = 0;
};

// A block draws from a seed of its own, so it is the same however often it is run or traced.
class Block {
 public:
  Block(std::uint64_t seed, ControlStyle style, Scope scope)
      : random_(seed), style_(style), scope_(std::move(scope)) {}

  Arrays run() {
    const std::size_t length = 1 + below(3), nested = below(length);
    for (std::size_t i = 0; i < length; ++i) {
      if (scope_.depth < 3 && i == nested && below(4) >= std::size_t(scope_.depth) * 3 / 2)
        control();
      else
        assignment();
      if (below(2) == 0) assignment();
    }
    return scope_.state;
  }

 private:
  using Slots = std::vector<std::size_t>;
  using Body = std::function<Arrays(const Array& index, const Arrays& carries)>;

  std::size_t below(std::size_t limit) { return random_() % limit; }
  int small(int limit) { return static_cast<int>(below(limit)); }
  [[nodiscard]] bool is_plain() const { return style_ == ControlStyle::plain; }

  Array integer(int limit) {
    const Array& base = scope_.integers[below(scope_.integers.size())];
    return (base + small(limit)) % limit;
  }

  Array any_array() {
    const Arrays& pool = below(4) == 0 ? scope_.captures : scope_.state;
    return pool[below(pool.size())];
  }

  // Where it can be, this is an existing array or a view of one.
  Array array_of(const Shape& shape) {
    for (int tries = 0; tries < 6; ++tries) {
      const Array x = any_array();
      if (x.shape() == shape) return x;
      if (x.shape().count() == shape.count()) return x.reshape(shape);
      if (tries > 1 && x.shape().size() > 0 && x.shape().count() == shape.count() * x.shape()[0])
        return x(integer(static_cast<int>(x.shape()[0].value()))).reshape(shape);
    }
    return broadcast_to(mean(any_array()), shape);
  }

  void assignment() {
    const std::size_t slot = 1 + below(scope_.state.size() - 1), kind = below(10);
    Array& x = scope_.state[kind >= 7 ? below(scope_.state.size()) : slot];
    const Shape shape = x.shape();
    if (kind < 3) {
      const Array index = integer(static_cast<int>(shape[0].value()));
      const Array row = array_of(x(0).shape());
      x = kind == 0 ? x.at(index).set(row) : x.at(index).add(kind == 1 ? row : sin(row));
    } else if (kind < 5) {
      Array& other = scope_.state[2 + below(3)];
      Array& own = scope_.state[2 + below(3)];
      own = std::exchange(other, own.reshape(other.shape())).reshape(own.shape());
    } else if (kind == 5) {
      x = flip(x);
    } else if (kind == 6) {
      scope_.captures.push_back(x);
    } else if (kind == 7) {
      x = array_of(shape);
    } else {
      const Array other = array_of(shape);
      x = kind == 8 ? sin(x) * cos(other) + 0.25 : 0.5 * (x - other);
    }
  }

  // A block that takes and gives these slots, and captures the others.
  Body body_on(const Slots& slots) {
    return [slots, seed = random_(), style = style_, outer = scope_](const Array& index,
                                                                     const Arrays& carries) {
      Scope inner = outer;
      ++inner.depth;
      inner.captures = outer.state;
      if (index.has_value()) inner.integers.insert(inner.integers.end(), 2, index);
      for (std::size_t i = 0; i < slots.size(); ++i) inner.state[slots[i]] = carries[i];
      inner.captures.insert(inner.captures.end(), carries.begin() + std::ssize(slots),
                            carries.end());
      const Arrays state = Block(seed, style, inner).run();
      Arrays next;
      for (const std::size_t slot : slots) next.push_back(state[slot]);
      return next;
    };
  }

  void control() {
    Slots slots;
    Arrays carries;
    const std::size_t always = below(scope_.state.size());
    for (std::size_t i = 0; i < scope_.state.size(); ++i)
      if (i == always || below(4) > 0) carries.push_back(scope_.state[slots.emplace_back(i)]);

    const std::size_t kind = below(9);
    if (kind < 2)
      carries = counted_loop(slots, carries);
    else if (kind < 4)
      carries = conditional_loop(slots, carries);
    else if (kind < 6)
      carries = scanned(slots, carries);
    else if (kind < 8)
      carries = branch(slots, carries);
    else
      carries = checkpointed(slots, carries);
    for (std::size_t i = 0; i < slots.size(); ++i) scope_.state[slots[i]] = carries[i];
    if (stacked_.has_value()) place_stacked();
  }

  Arrays counted_loop(const Slots& slots, Arrays carries) {
    const Body body = body_on(slots);
    const int lower = small(2);
    const Array upper = below(2) == 0 ? integer(4) : Array(small(5));
    const ForOptions options{.checkpoint = below(5) == 0};
    if (!is_plain()) return fori_loop(lower, upper, body, carries, options);
    for (int i = lower; i < upper.item<int>(); ++i) carries = body(i, carries);
    return carries;
  }

  Arrays conditional_loop(const Slots& slots, Arrays carries) {
    using Carry = std::pair<Array, Arrays>;
    const Body body = body_on(slots);
    const Array steps = integer(4);
    const bool reads_data = below(3) == 0;
    const int limit = below(3) == 0 ? small(3) : 100;
    const WhileOptions options{.max_steps = limit < 100 ? Array(limit) : Array(),
                               .checkpoint = below(5) == 0};
    const auto goes_on = [&](const Carry& c) {
      return reads_data ? logical_and(c.first < 3, mean(c.second[0]) < 0.61) : c.first < steps;
    };
    const auto step = [&](const Carry& c) { return Carry{c.first + 1, body(c.first, c.second)}; };
    Carry carry{0, std::move(carries)};
    if (!is_plain()) return while_loop(goes_on, step, carry, options).second;
    for (int i = 0; i < limit && goes_on(carry).item<bool>(); ++i) carry = step(carry);
    return carry.second;
  }

  Arrays scanned(const Slots& slots, Arrays carries) {
    const Body body = body_on(slots);
    const int length = std::min(small(6), 3);
    const Array whole = array_of(state_shapes()[below(2) == 0 ? 5 : below(2) == 0 ? 1 : 4]);
    const Array xs = length == 3 ? whole : whole(slice(0, length));
    const std::size_t source = below(slots.size()), timing = below(3);
    const ScanOptions options{.reverse = below(2) == 0, .checkpoint = below(5) == 0};
    const auto step = [&](const Arrays& old, const Array& x) {
      Arrays inputs = old;
      inputs.insert(inputs.end(), 4, x);
      const Arrays next = body({}, inputs);
      return std::pair{next, timing == 0 ? old[source] : timing == 1 ? next[source] : x};
    };
    if (!is_plain()) {
      auto [last, ys] = scan(step, carries, xs, options);
      if (length > 0) stacked_ = ys;
      return last;
    }
    Arrays ys(length);
    for (int i = 0; i < length; ++i) {
      const int at = options.reverse ? length - 1 - i : i;
      std::tie(carries, ys[at]) = step(carries, xs(at));
    }
    if (length > 0) stacked_ = stack(ys);
    return carries;
  }

  void place_stacked() {
    const Array ys = std::exchange(stacked_, {});
    for (Array& x : scope_.state)
      if (x.shape().count() == ys.shape().count()) {
        x = ys.reshape(x.shape());
        return;
      }
    scope_.state[0] = scope_.state[0] + mean(sin(ys(-1))) - mean(ys);
  }

  Arrays branch(const Slots& slots, const Arrays& carries) {
    const int count = 2 + small(2);
    std::vector<std::function<Arrays(const Arrays&)>> ways;
    for (int i = 0; i < count; ++i) {
      const Body body = body_on(slots);
      const bool is_idle = below(4) == 0;
      ways.emplace_back([=](const Arrays& in) { return is_idle ? in : body({}, in); });
    }
    if (count == 3) {
      const Array index = integer(3);
      return is_plain() ? ways[index.item<int>()](carries) : switch_(index, ways, carries);
    }
    const Array predicate = below(2) == 0 ? integer(2) == 0 : mean(any_array()) > 0.11;
    return is_plain() ? ways[predicate.item<bool>() ? 0 : 1](carries)
                      : cond(predicate, ways[0], ways[1], carries);
  }

  Arrays checkpointed(const Slots& slots, const Arrays& carries) {
    const auto once = [body = body_on(slots)](const Arrays& in) { return body({}, in); };
    return is_plain() ? once(carries) : checkpoint(once)(carries);
  }

  std::mt19937_64 random_;
  ControlStyle style_;
  Scope scope_;
  Array stacked_;  // by the scan that has just run
};

}  // namespace

Arrays control_state(double phase) {
  Arrays state;
  for (const Shape& shape : state_shapes()) state.push_back(wave(shape, phase += 1.3, f64));
  return state;
}

Arrays run_control_program(std::uint64_t seed, ControlStyle style, const Arrays& state,
                           const Array& count) {
  return Block(seed, style, {state, state, {count}}).run();
}

}  // namespace cotan::test
