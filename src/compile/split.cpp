#include "compile/split.hpp"

#include <algorithm>
#include <map>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::size_t shortest_assembled_run = 200;
// In a loop, LLVM's better code pays for more of its time.
constexpr std::size_t shortest_assembled_run_in_loop = 1000;
constexpr std::size_t shortest_run = 500, longest_piece = 2000;
// The assembler addresses memory with 32 bits.
constexpr std::int64_t farthest_element = 1 << 27;

// Each value belongs to the host, which is piece 0, or to one of the new kernels.
using Piece = std::uint32_t;
constexpr auto no_id = static_cast<Id>(~0U);

// These need no place in a run: a constant is made wherever it is used, and the host has the
// buffers.
bool floats(const Instr& instr) { return instr.op <= Op::size || instr.op == Op::allocate; }

bool ends_run(const Instr& instr) {
  return instr.op == Op::launch || instr.op == Op::call || instr.op == Op::leave ||
         instr.op == Op::offset || instr.op == Op::buffer_at || instr.has_body();
}

bool can_assemble(const Function& host, const Instr& instr) {
  const auto is_plain = [](Type type) { return is_floating(type.dtype) || type.dtype == bool_; };
  if (!is_plain(instr.type) || instr.op == Op::accumulate) return false;
  if (instr.is_access()) {
    const Affine& index = host.index_of(instr);
    return index.is_constant() && std::abs(index.offset.value()) < farthest_element;
  }
  if (instr.op < Op::add || instr.op > Op::math || instr.op == Op::bitcast) return false;
  const DType operand = host[instr.operands[0]].type.dtype;
  if (instr.op == Op::convert) return is_plain({operand}) && is_floating(instr.type.dtype);
  const bool is_logic = instr.op >= Op::bit_and && instr.op <= Op::bit_xor;
  return is_floating(operand) || (operand == bool_ && (is_logic || instr.op == Op::select));
}

struct Pieces {
  explicit Pieces(const Function& host, const Target& target)
      : of(host), host_(host), target_(target) {
    choose(entry_block);
  }

  ValueTable<Piece> of;
  std::vector<bool> is_assembled{false};
  std::vector<std::size_t> lengths{0};
  std::size_t assembled = 0;

 private:
  void add(std::span<const Id> run, bool assembles) {
    for (const Id id : run) of[id] = static_cast<Piece>(is_assembled.size());
    is_assembled.push_back(assembles);
    lengths.push_back(run.size());
    assembled += assembles ? run.size() : 0;
  }

  // LLVM's quick code is too slow for a loop, so there the rest stays where it is.
  void cut(std::span<const Id> run, BlockId block) {
    if (run.size() < shortest_run || block != entry_block) return;
    const std::size_t count = (run.size() - 1) / longest_piece + 1;
    for (std::size_t i = 0; i < count; ++i)
      add({run.begin() + i * run.size() / count, run.begin() + (i + 1) * run.size() / count},
          false);
  }

  void divide(std::span<const Id> run, BlockId block) {
    const std::size_t shortest =
        block == entry_block ? shortest_assembled_run : shortest_assembled_run_in_loop;
    const auto is_plain = [&](Id id) { return can_assemble(host_, host_[id]); };
    auto rest = run.begin();
    for (auto begin = run.begin(); target_.has_assembler() && begin != run.end();) {
      const auto end = std::find_if_not(begin, run.end(), is_plain);
      if (std::cmp_greater_equal(end - begin, shortest)) {
        cut({std::exchange(rest, end), begin}, block);
        add({begin, end}, true);
      }
      begin = std::find_if(end, run.end(), is_plain);
    }
    cut({rest, run.end()}, block);
  }

  void choose(BlockId block) {
    std::vector<Id> run;
    for (const Id id : host_[block].instrs) {
      const Instr& instr = host_[id];
      if (ends_run(instr))
        divide(std::exchange(run, {}), block);
      else if (!floats(instr))
        run.push_back(id);
      if (instr.has_body()) choose(instr.body);
    }
    divide(run, block);
  }

  const Function& host_;
  const Target& target_;
};

// The most values that are alive at once in straight code.
std::int64_t most_alive(const Function& kernel) {
  ValueTable<bool> is_alive(kernel);
  std::int64_t alive = 0, most = 0;
  const std::vector<Id>& instrs = kernel[entry_block].instrs;
  for (auto id = instrs.rbegin(); id != instrs.rend(); ++id) {
    for (const Id operand : kernel[*id].operands)
      alive += std::exchange(is_alive[operand], true) ? 0 : 1;
    most = std::max(most, alive);
    alive -= is_alive[*id] ? 1 : 0;
  }
  return most + 1;
}

// The assembler computes a sine and a cosine together. The later one then waits beside its operand.
std::int64_t spills_for(const Function& kernel) {
  const std::int64_t alive = most_alive(kernel);
  const auto is_cosine = [](const Instr& instr) {
    return instr.op == Op::math && instr.math() == Math::cos;
  };
  return alive + std::min<std::int64_t>(alive, std::ranges::count_if(kernel.instrs, is_cosine));
}

class Splitter {
 public:
  Splitter(Program& program, const Pieces& pieces)
      : program_(program),
        source_(program.host),
        pieces_(pieces),
        slot_of_(source_, no_slot),
        in_host_(source_, no_id),
        in_kernel_(source_, no_id) {}

  Function run() {
    find_shared_values();
    host_.function.callees = source_.callees;
    for (const Id id : source_.parameters())
      host_.function[entry_block].arguments.push_back(in_host_[id] = host_.add(source_[id]));
    for (auto& [dtype, store] : stores_) store.buffer = allocate(dtype, store.size, entry_block);
    copy_block(entry_block, entry_block);
    return std::move(host_.function);
  }

 private:
  static constexpr std::int32_t no_slot = -1;

  struct Writer {
    ValueTable<Id>& values;  // by the source's value
    Function function = {};
    std::vector<Id> fetched = {};      // the source's values that it has got from elsewhere
    std::map<Id, Id> parameters = {};  // by the new host's buffer
    SmallVector<Id, 3> arguments = {};

    Id add(Instr instr) {
      function.instrs.push_back(std::move(instr));
      return static_cast<Id>(function.instrs.size() - 1);
    }
    Id append(Instr instr, BlockId block) {
      const Id id = add(std::move(instr));
      return function[block].instrs.emplace_back(id);
    }
    Bits add_index(Affine index) {
      function.indices.push_back(std::move(index));
      return function.indices.size() - 1;
    }
    void forget_since(std::size_t count) {
      for (; fetched.size() > count; fetched.pop_back()) values[fetched.back()] = no_id;
    }
  };
  struct Store {
    std::int32_t size = 0;
    Id buffer = {};
  };

  Id allocate(DType dtype, std::int64_t size, BlockId block) {
    return host_.append({Op::allocate,
                         static_cast<std::uint8_t>(Space::workspace),
                         {dtype, Form::buffer},
                         {},
                         DimAccess::bits(size)},
                        block);
  }

  void find_shared_values() {
    source_.walk(entry_block, [&](Id user, const Instr& instr) {
      source_.for_each_use(instr, [&](Id id) {
        const Instr& used = source_[id];
        if (pieces_.of[id] != pieces_.of[user] && !floats(used) && !used.type.is_buffer() &&
            slot_of_[id] == no_slot)
          slot_of_[id] = stores_[used.type.dtype].size++;
      });
    });
  }

  void copy_block(BlockId from, BlockId to) {
    const std::size_t known = host_.fetched.size();
    const std::vector<Id>& instrs = source_[from].instrs;
    for (std::size_t at = 0; at < instrs.size();) {
      const Piece piece = pieces_.of[instrs[at]];
      if (piece == 0) {
        copy(instrs[at++], host_, to);
        continue;
      }
      Writer kernel{in_kernel_};
      kernel.function.instrs.reserve(pieces_.lengths[piece] * 5 / 4);
      for (; at < instrs.size() && (pieces_.of[instrs[at]] == piece || floats(source_[instrs[at]]));
           ++at)
        if (floats(source_[instrs[at]]))
          copy(instrs[at], host_, to);
        else
          copy(kernel.fetched.emplace_back(instrs[at]), kernel, entry_block);
      kernel.forget_since(0);
      if (pieces_.is_assembled[piece]) {
        kernel.function.spills = spills_for(kernel.function);
        buffer_in(kernel, allocate(f64, kernel.function.spills, to));
      }
      host_.append(
          {.op = Op::launch, .immediate = program_.kernels.size(), .operands = kernel.arguments},
          to);
      program_.kernels.push_back(std::move(kernel.function));
    }
    host_.forget_since(known);
  }

  Id buffer_in(Writer& writer, Id host_buffer) {
    if (&writer == &host_) return host_buffer;
    const auto [entry, is_new] = writer.parameters.try_emplace(host_buffer);
    if (is_new) {
      const Instr& buffer = host_.function[host_buffer];
      const Bits size = buffer.has_index() ? 0 : buffer.immediate;
      entry->second = writer.add({.op = Op::argument, .type = buffer.type, .immediate = size});
      writer.function[entry_block].arguments.push_back(entry->second);
      writer.arguments.push_back(host_buffer);
    }
    return entry->second;
  }

  Instr slot_access(Op op, Id id, Writer& writer) {
    const Type type = source_[id].type;
    return {.op = op,
            .type = type,
            .immediate = writer.add_index({slot_of_[id]}),
            .operands = {buffer_in(writer, stores_[type.dtype].buffer)}};
  }

  Id value_in(Writer& writer, Id id, BlockId block) {
    const Instr& instr = source_[id];
    if (instr.type.is_buffer()) return buffer_in(writer, in_host_[id]);
    if (writer.values[id] != no_id) return writer.values[id];
    writer.fetched.push_back(id);
    return writer.values[id] =
               writer.append(floats(instr) ? instr : slot_access(Op::load, id, writer), block);
  }

  void share(Id id, Writer& writer, BlockId block) {
    if (slot_of_[id] == no_slot) return;
    Instr store = slot_access(Op::store, id, writer);
    store.operands.push_back(writer.values[id]);
    writer.append(std::move(store), block);
  }

  void copy(Id id, Writer& writer, BlockId block) {
    Instr instr = source_[id];
    if (instr.op <= Op::size) return;
    for (Id& operand : instr.operands) operand = value_in(writer, operand, block);
    if (instr.has_index()) {
      Affine index{source_.index_of(instr).offset};
      for (const Term& term : source_.index_of(instr).terms)
        index = std::move(index) + Affine{0, {{value_in(writer, term.value, block), term.stride}}};
      instr.immediate = writer.add_index(std::move(index));
    }
    if (instr.op == Op::check) {
      writer.function.checks.push_back(source_.checks[instr.immediate]);
      instr.immediate = writer.function.checks.size() - 1;
    }
    if (instr.has_body()) instr.body = copy_body(instr.body);
    writer.values[id] = writer.append(std::move(instr), block);
    share(id, writer, block);
  }

  BlockId copy_body(BlockId block) {
    const auto copied = static_cast<BlockId>(host_.function.blocks.size());
    host_.function.blocks.emplace_back();
    for (const Id id : source_[block].arguments) {
      host_.function[copied].arguments.push_back(in_host_[id] = host_.add(source_[id]));
      share(id, host_, copied);
    }
    copy_block(block, copied);
    return copied;
  }

  Program& program_;
  const Function& source_;
  const Pieces& pieces_;
  ValueTable<std::int32_t> slot_of_;  // for a value that another piece uses
  ValueTable<Id> in_host_, in_kernel_;
  std::map<DType, Store> stores_;
  Writer host_{in_host_};
};

}  // namespace

void split_long_code(Program& program, const Target& target) {
  const Pieces pieces(program.host, target);
  if (pieces.is_assembled.size() > 1) program.host = Splitter(program, pieces).run();
}

std::size_t count_assembled(const Function& host, const Target& target) {
  return Pieces(host, target).assembled;
}

}  // namespace cotan::detail
