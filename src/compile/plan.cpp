#include "compile/plan.hpp"

#include <algorithm>
#include <map>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::int64_t alignment = 64;

// When each value of the host is first and last used, as positions in its outermost block.
struct Lifetime {
  static constexpr std::size_t never = ~std::size_t{0};
  std::size_t first = never, last = 0;
};

ValueTable<Lifetime> find_lifetimes(const Function& host) {
  ValueTable<Lifetime> lifetimes(host);
  const std::vector<Id>& top = host[entry_block].instrs;
  for (std::size_t now = 0; now < top.size(); ++now) {
    const auto note = [&](Id /*id*/, const Instr& instr) {
      for (const Id operand : instr.operands)
        lifetimes[operand] = {std::min(lifetimes[operand].first, now), now};
    };
    note(top[now], host[top[now]]);
    if (host[top[now]].has_body()) host.walk(host[top[now]].body, note);
  }
  return lifetimes;
}

bool is_temporary(const Instr& instr) {
  return instr.op == Op::allocate && instr.space() == Space::workspace;
}

// Whether the kernel reads `input` only at the element of `output` that it is about to write.
bool overwrites_in_step(const Function& kernel, Id input, Id output) {
  std::optional<Bits> index;
  bool is_safe = true, is_written = false;
  kernel.walk(entry_block, [&](Id, const Instr& instr) {
    const bool reads = instr.operands.contains(input);
    if (!reads && (!instr.operands.contains(output) || instr.op == Op::load)) return;
    is_safe &= !is_written && instr.op == (reads ? Op::load : Op::store) &&
               index.value_or(instr.immediate) == instr.immediate;
    index = instr.immediate;
    is_written |= !reads;
  });
  return is_safe;
}

bool can_share_at(const Program& program, const Instr& instr, Id input, Id output) {
  if (instr.op != Op::launch) return instr.op == Op::copy;
  const Function& kernel = program.kernels[instr.immediate];
  const auto parameter = [&](Id argument) {
    return kernel
        .parameters()[std::ranges::find(instr.operands, argument) - instr.operands.begin()];
  };
  return overwrites_in_step(kernel, parameter(input), parameter(output));
}

Id add_instr(Function& function, Instr instr) {
  function.instrs.push_back(std::move(instr));
  return static_cast<Id>(function.instrs.size() - 1);
}

// Turns the kernels' temporaries into parameters, which the host allocates for each launch.
void hoist_temporaries(Program& program) {
  std::vector<std::vector<Instr>> needs;
  for (Function& kernel : program.kernels) {
    std::vector<Instr>& own = needs.emplace_back();
    std::erase_if(kernel[entry_block].instrs, [&](Id id) {
      if (!is_temporary(kernel[id])) return false;
      own.push_back(kernel[id]);
      kernel[id].op = Op::argument;
      kernel[entry_block].arguments.push_back(id);
      return true;
    });
  }
  Function& host = program.host;
  for (Block& block : host.blocks)
    for (const Id id : std::exchange(block.instrs, {})) {
      if (host[id].op == Op::launch)
        for (const Instr& temporary : needs[host[id].immediate]) {
          block.instrs.push_back(add_instr(host, temporary));
          host[id].operands.push_back(block.instrs.back());
        }
      block.instrs.push_back(id);
    }
}

// First-fit placement in one block of memory.
class Arena {
 public:
  std::int64_t take(std::int64_t bytes) {
    const auto gap =
        std::ranges::find_if(gaps_, [&](const auto& entry) { return entry.second >= bytes; });
    const auto [start, room] = *gap;
    gaps_.erase(gap);
    if (room > bytes) gaps_[start + bytes] = room - bytes;
    size_ = std::max(size_, Dim(start) + bytes);  // as a Dim, so that overflow is an error
    return start;
  }

  void give(std::int64_t start, std::int64_t bytes) {
    auto gap = gaps_.emplace(start, bytes).first;
    if (gap != gaps_.begin()) --gap;
    for (int i = 0; i < 2 && std::next(gap) != gaps_.end(); ++i) {
      const auto next = std::next(gap);
      if (gap->first + gap->second != next->first) {
        gap = next;
        continue;
      }
      gap->second += next->second;
      gaps_.erase(next);
    }
  }

  [[nodiscard]] Dim size() const { return size_; }

 private:
  std::map<std::int64_t, std::int64_t> gaps_{{0, INT64_MAX}};  // start to length
  Dim size_ = 0;
};

// Buffers of constant size go in the first block. Each of the others takes a whole block, which
// a later one of the same size can have again.
class Planner {
 public:
  struct Place {
    std::size_t block;
    std::int64_t start;
    Dim bytes;
  };

  Place take(Dim bytes) {
    if (bytes.is_constant()) {
      const std::int64_t padded =
          std::max<std::int64_t>(1, (bytes.value() + alignment - 1) / alignment) * alignment;
      return {0, arena_.take(padded), padded};
    }
    const auto reusable = std::ranges::find(free_, bytes, &Place::bytes);
    if (reusable == free_.end()) {
      blocks_.push_back(bytes);
      return {blocks_.size() - 1, 0, bytes};
    }
    const Place place = *reusable;
    free_.erase(reusable);
    return place;
  }

  void give(const Place& place) {
    if (place.block == 0)
      arena_.give(place.start, place.bytes);
    else
      free_.push_back(place);
  }

  std::vector<Dim> block_sizes() {
    blocks_[0] = arena_.size();
    return blocks_;
  }

 private:
  Arena arena_;
  std::vector<Dim> blocks_{0};
  std::vector<Place> free_;
};

}  // namespace

void elide_copies(Program& program) {
  Function& host = program.host;
  const ValueTable<Lifetime> lifetimes = find_lifetimes(host);
  ValueTable<std::optional<Id>> successor(host);
  std::vector<Id>& top = host[entry_block].instrs;
  ValueTable<bool> is_removed(host);
  for (std::size_t now = top.size();
       now-- > 0;) {  // backwards, so that a chain ends in its last buffer
    const Instr& instr = host[top[now]];
    if (instr.op != Op::copy) continue;
    const Id to = instr.operands[0], from = instr.operands[1];
    if (!is_temporary(host[from]) || lifetimes[from].last != now) continue;
    successor[from] = successor[to].value_or(to);
    is_removed[top[now]] = true;
  }

  // A chain's buffer is allocated where its first one was.
  ValueTable<bool> is_allocated(host);
  for (Id& id : top) {
    if (!is_temporary(host[id])) continue;
    const Id last = successor[id].value_or(id);
    if (is_temporary(host[last]) && !std::exchange(is_allocated[last], true))
      id = last;
    else
      id = static_cast<Id>(~0U);
  }
  std::erase_if(top, [&](Id id) { return id == static_cast<Id>(~0U) || is_removed[id]; });
  for (Instr& instr : host.instrs)
    for (Id& operand : instr.operands) operand = successor[operand].value_or(operand);
}

void find_donations(Program& program) {
  const Function& host = program.host;
  const ValueTable<Lifetime> lifetimes = find_lifetimes(host);
  const std::vector<Id>& parameters = host.parameters();

  // The inputs not yet given away, by their type and then by when nothing reads them any more.
  const auto rank = [&](Id id, std::size_t when) {
    return std::tuple(host[id].type.dtype, DimAccess::bits(host[id].size()), when);
  };
  std::multimap<decltype(rank({}, 0)), std::size_t> spare;
  for (std::size_t i = 0; i < program.inputs; ++i) {
    const Lifetime& life = lifetimes[parameters[i]];
    spare.emplace(rank(parameters[i], life.first == Lifetime::never ? 0 : life.last + 1), i);
  }

  std::vector<bool> is_served(program.outputs);
  // First the pairs that one instruction turns from input to output, as those also save traffic.
  for (const bool in_step : {true, false})
    for (std::size_t o = 0; o < program.outputs; ++o) {
      const Id output = parameters[program.inputs + o];
      const std::size_t written = lifetimes[output].first;
      if (is_served[o] || written == Lifetime::never) continue;
      const auto first = spare.lower_bound(rank(output, in_step ? written + 1 : 0)),
                 last = spare.upper_bound(rank(output, in_step ? written + 1 : written));
      const auto found = std::find_if(first, last, [&](const auto& entry) {
        return !in_step || can_share_at(program, host[host[entry_block].instrs[written]],
                                        parameters[entry.second], output);
      });
      if (found == last) continue;
      program.donations.push_back({found->second, o});
      spare.erase(found);
      is_served[o] = true;
    }
}

void plan_workspace(Program& program) {
  hoist_temporaries(program);
  Function& host = program.host;
  const ValueTable<Lifetime> lifetimes = find_lifetimes(host);
  std::vector<Id> temporaries;
  host.walk(entry_block, [&](Id id, const Instr& instr) {
    if (is_temporary(instr)) temporaries.push_back(id);
  });
  if (temporaries.empty()) return;
  std::ranges::stable_sort(temporaries, {}, [&](Id id) { return lifetimes[id].first; });

  Planner planner;
  std::multimap<std::size_t, Planner::Place> alive;  // by last use
  std::vector<Id> blocks;
  for (const Id id : temporaries) {
    for (; !alive.empty() && alive.begin()->first < lifetimes[id].first; alive.erase(alive.begin()))
      planner.give(alive.begin()->second);
    const Planner::Place place = planner.take(host[id].size() * itemsize(host[id].type.dtype));
    alive.emplace(lifetimes[id].last, place);

    while (blocks.size() <= place.block)
      blocks.push_back(add_instr(host, {.op = Op::argument, .type = {u8, Form::buffer}}));
    host.indices.push_back({place.start});
    host[id] = {.op = Op::offset,
                .type = host[id].type,
                .immediate = host.indices.size() - 1,
                .operands = {blocks[place.block]}};
  }
  program.workspace = planner.block_sizes();
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    host[blocks[i]].immediate = DimAccess::bits(program.workspace[i]);
    host[entry_block].arguments.push_back(blocks[i]);
  }
}

}  // namespace cotan::detail
