#include "compile/plan.hpp"

#include "core/debug.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::int64_t alignment = 64;

// The positions in one block at which each buffer's memory is used, there or further in.
using Uses = std::unordered_map<Id, std::set<std::size_t>>;

Uses find_uses(const Function& host, BlockId block) {
  Uses uses;
  const std::vector<Id>& instrs = host[block].instrs;
  for (std::size_t now = 0; now < instrs.size(); ++now) {
    const auto note = [&](Id /*id*/, const Instr& instr) {
      for (const Id operand : instr.operands)
        if (host[operand].type.is_buffer() && instr.op != Op::offset)
          uses[host.base_of(operand)].insert(now);
    };
    note(instrs[now], host[instrs[now]]);
    if (host[instrs[now]].has_body()) host.walk(host[instrs[now]].body, note);
  }
  return uses;
}

bool is_temporary(const Instr& instr) { return instr.allocates(Space::workspace); }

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
  const auto is_given_once = [&](Id buffer) {
    return instr.operands.contains(buffer) &&
           std::ranges::count(instr.operands, buffer,
                              [&](Id operand) { return program.host.base_of(operand); }) == 1;
  };
  if (!is_given_once(input) || !is_given_once(output)) return false;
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
    for (Block& block : kernel.blocks)
      std::erase_if(block.instrs, [&](Id id) {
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
// a later one of the same size can have again. To have a guard page, they all do.
class Planner {
 public:
  struct Place {
    std::size_t block;
    std::int64_t start;
    Dim bytes;
  };

  Place take(Dim bytes) {
    if (bytes.is_constant() && !guards_memory()) {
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

// Makes each temporary that ends in a copy be the copy's destination from the start, where the
// destination's old contents are not needed in the meantime.
void elide_copies_in(Program& program, BlockId block) {
  Function& host = program.host;
  const std::vector<Id>& instrs = host[block].instrs;
  if (std::ranges::none_of(instrs, [&](Id id) { return host[id].op == Op::copy; })) return;
  Uses uses = find_uses(host, block);
  std::unordered_map<Id, std::size_t> defined_at;
  for (std::size_t now = 0; now < instrs.size(); ++now)
    if (host[instrs[now]].type.is_buffer()) defined_at[instrs[now]] = now;

  std::unordered_map<Id, Id> successors;
  std::set<Id> removed;
  for (std::size_t now = instrs.size(); now-- > 0;) {
    const Instr& copy = host[instrs[now]];
    if (copy.op != Op::copy) continue;
    const Id to = copy.operands[0], from = copy.operands[1];
    if (!is_temporary(host[from]) || !defined_at.contains(from) || *uses[from].rbegin() != now)
      continue;
    if (successors.contains(host.base_of(to)) ||
        (defined_at.contains(to) && defined_at[to] > defined_at[from]))
      continue;

    const std::size_t born = *uses[from].begin();
    std::set<std::size_t>& others = uses[host.base_of(to)];
    if (*others.upper_bound(born) < now ||
        (others.contains(born) && !can_share_at(program, host[instrs[born]], to, from)))
      continue;
    others.insert(uses[from].begin(), uses[from].end());
    successors[from] = to;
    removed.insert({instrs[now], from});
  }

  std::erase_if(host[block].instrs, [&](Id id) { return removed.contains(id); });
  host.walk(block, [&](Id id, const Instr&) {
    for (Id& operand : host[id].operands)
      if (const auto found = successors.find(operand); found != successors.end())
        operand = found->second;
  });
}

class Placer {
 public:
  explicit Placer(Function& host) : host_(host) {}

  void place_in(BlockId block) {
    const Uses uses = find_uses(host_, block);
    const std::vector<Id> instrs = host_[block].instrs;
    std::multimap<std::size_t, Id> born;
    for (const Id id : instrs)
      if (is_temporary(host_[id])) born.emplace(uses.contains(id) ? *uses.at(id).begin() : 0, id);

    std::multimap<std::size_t, Planner::Place> alive;  // by last use
    for (std::size_t now = 0; now < instrs.size(); ++now) {
      for (; !born.empty() && born.begin()->first == now; born.erase(born.begin())) {
        const Id id = born.begin()->second;
        const Planner::Place place =
            planner_.take(host_[id].size() * itemsize(host_[id].type.dtype));
        alive.emplace(uses.contains(id) ? *uses.at(id).rbegin() : now, place);
        places_.emplace_back(id, place);
      }
      if (host_[instrs[now]].has_body()) place_in(host_[instrs[now]].body);
      for (; !alive.empty() && alive.begin()->first == now; alive.erase(alive.begin()))
        planner_.give(alive.begin()->second);
    }
  }

  /// Turns each allocation into a view of its block, and gives the blocks' sizes.
  std::vector<Dim> finish() {
    if (places_.empty()) return {};
    const std::vector<Dim> sizes = planner_.block_sizes();
    std::vector<Id> blocks;
    for (const Dim size : sizes)
      blocks.push_back(add_instr(
          host_,
          {.op = Op::argument, .type = {u8, Form::buffer}, .immediate = DimAccess::bits(size)}));
    host_[entry_block].arguments.insert(host_[entry_block].arguments.end(), blocks.begin(),
                                        blocks.end());
    for (const auto& [id, place] : places_) {
      host_.indices.push_back({place.start});
      host_[id] = {.op = Op::offset,
                   .type = host_[id].type,
                   .immediate = host_.indices.size() - 1,
                   .operands = {blocks[place.block]}};
    }
    return sizes;
  }

 private:
  Function& host_;
  Planner planner_;
  std::vector<std::pair<Id, Planner::Place>> places_;
};

}  // namespace

void elide_copies(Program& program) {
  for (std::size_t block = 0; block < program.host.blocks.size(); ++block)
    elide_copies_in(program, static_cast<BlockId>(block));
}

void find_donations(Program& program) {
  const Function& host = program.host;
  const Uses uses = find_uses(host, entry_block);
  const std::vector<Id>& parameters = host.parameters();

  // The inputs not yet given away, by their type and then by when nothing reads them any more.
  const auto rank = [&](Id id, std::size_t when) {
    return std::tuple(host[id].type.dtype, DimAccess::bits(host[id].size()), when);
  };
  std::multimap<decltype(rank({}, 0)), std::size_t> spare;
  for (std::size_t i = 0; i < program.inputs; ++i)
    if (host[parameters[i]].type.is_buffer())
      spare.emplace(rank(parameters[i],
                         uses.contains(parameters[i]) ? *uses.at(parameters[i]).rbegin() + 1 : 0),
                    i);

  std::vector<bool> is_served(program.outputs);
  // First the pairs that one instruction turns from input to output, as those also save traffic.
  for (const bool in_step : {true, false})
    for (std::size_t o = 0; o < program.outputs; ++o) {
      const Id output = parameters[program.inputs + o];
      if (is_served[o] || !uses.contains(output)) continue;
      const std::size_t written = *uses.at(output).begin();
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
  Placer placer(program.host);
  placer.place_in(entry_block);
  program.workspace = placer.finish();
}

}  // namespace cotan::detail
