#include "compile/split.hpp"

#include <map>
#include <unordered_map>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::size_t shortest_run = 500;
constexpr std::size_t longest_piece = 2000;

// Each value belongs to the host, which is piece 0, or to one of the new kernels.
using Piece = std::uint32_t;

class Splitter {
 public:
  explicit Splitter(Program& program)
      : program_(program),
        source_(std::move(program.host)),
        piece_of_(source_),
        slot_of_(source_) {}

  Function run() {
    if (!choose_pieces()) return std::move(source_);
    find_shared_values();
    host_.function.callees = source_.callees;
    for (const Id id : source_.parameters())
      host_.function[entry_block].arguments.push_back(host_.values[id] = host_.add(source_[id]));
    for (auto& [dtype, store] : stores_)
      store.buffer = host_.append({Op::allocate,
                                   static_cast<std::uint8_t>(Space::workspace),
                                   {dtype, Form::buffer},
                                   {},
                                   DimAccess::bits(store.size)},
                                  entry_block);

    const std::vector<Id>& top = source_[entry_block].instrs;
    for (std::size_t at = 0; at < top.size();) {
      const Piece piece = piece_of_[top[at]];
      if (piece == 0) {
        copy(top[at++], host_, entry_block);
        continue;
      }
      Writer kernel;
      for (; at < top.size() && (piece_of_[top[at]] == piece || floats(source_[top[at]])); ++at)
        copy(top[at], floats(source_[top[at]]) ? host_ : kernel, entry_block);
      host_.append(
          {.op = Op::launch, .immediate = program_.kernels.size(), .operands = kernel.arguments},
          entry_block);
      program_.kernels.push_back(std::move(kernel.function));
    }
    return std::move(host_.function);
  }

 private:
  struct Writer {
    Function function;
    std::unordered_map<Id, Id> values;  // by the source's value
    std::map<Id, Id> parameters;        // by the new host's buffer
    SmallVector<Id, 3> arguments;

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
  };
  struct Store {
    std::int64_t size = 0;
    Id buffer = {};
  };

  // These need no place in a run: a constant is made wherever it is used, and the host has the
  // buffers.
  static bool floats(const Instr& instr) {
    return instr.op <= Op::size || instr.op == Op::allocate;
  }

  bool choose_pieces() {
    Piece pieces = 0;
    std::vector<Id> run;
    const auto end_run = [&] {
      const std::size_t count =
          run.size() < shortest_run ? 0 : (run.size() - 1) / longest_piece + 1;
      for (std::size_t i = 0; i < run.size() && count > 0; ++i)
        piece_of_[run[i]] = pieces + 1 + static_cast<Piece>(i * count / run.size());
      pieces += static_cast<Piece>(count);
      run.clear();
    };
    for (const Id id : source_[entry_block].instrs) {
      const Instr& instr = source_[id];
      const bool makes_view = instr.op == Op::offset || instr.op == Op::buffer_at;
      if (instr.op == Op::launch || instr.op == Op::call || makes_view || instr.has_body())
        end_run();
      else if (!floats(instr))
        run.push_back(id);
    }
    end_run();
    return pieces > 0;
  }

  void find_shared_values() {
    source_.walk(entry_block, [&](Id user, const Instr& instr) {
      source_.for_each_use(instr, [&](Id id) {
        const Instr& used = source_[id];
        if (piece_of_[id] != piece_of_[user] && !floats(used) && !used.type.is_buffer() &&
            !slot_of_[id])
          slot_of_[id] = stores_[used.type.dtype].size++;
      });
    });
  }

  Id buffer_in(Writer& writer, Id host_buffer) {
    if (&writer == &host_) return host_buffer;
    const auto [entry, is_new] = writer.parameters.try_emplace(host_buffer);
    if (is_new) {
      const Instr& buffer = host_.function[host_buffer];
      entry->second =
          writer.add({.op = Op::argument, .type = buffer.type, .immediate = buffer.immediate});
      writer.function[entry_block].arguments.push_back(entry->second);
      writer.arguments.push_back(host_buffer);
    }
    return entry->second;
  }

  Instr slot_access(Op op, Id id, Writer& writer) {
    const Type type = source_[id].type;
    return {.op = op,
            .type = type,
            .immediate = writer.add_index({*slot_of_[id]}),
            .operands = {buffer_in(writer, stores_[type.dtype].buffer)}};
  }

  // What is fetched goes in the outermost block, before the construct that is being written.
  Id value_in(Writer& writer, Id id) {
    const Instr& instr = source_[id];
    if (instr.type.is_buffer()) return buffer_in(writer, host_.values.at(id));
    const auto found = writer.values.find(id);
    if (found != writer.values.end()) return found->second;
    return writer.values[id] = writer.append(
               floats(instr) ? instr : slot_access(Op::load, id, writer), entry_block);
  }

  void copy(Id id, Writer& writer, BlockId block) {
    Instr instr = source_[id];
    if (instr.op <= Op::size) return;
    for (Id& operand : instr.operands) operand = value_in(writer, operand);
    if (instr.has_index()) {
      Affine index{source_.index_of(instr).offset};
      for (const Term& term : source_.index_of(instr).terms)
        index = std::move(index) + Affine{0, {{value_in(writer, term.value), term.stride}}};
      instr.immediate = writer.add_index(std::move(index));
    }
    if (instr.op == Op::check) {
      writer.function.checks.push_back(source_.checks[instr.immediate]);
      instr.immediate = writer.function.checks.size() - 1;
    }
    if (instr.has_body()) instr.body = copy_block(instr.body, writer);
    const Id copied = writer.values[id] = writer.append(std::move(instr), block);
    if (!slot_of_[id]) return;
    Instr store = slot_access(Op::store, id, writer);
    store.operands.push_back(copied);
    writer.append(std::move(store), block);
  }

  BlockId copy_block(BlockId block, Writer& writer) {
    const auto copied = static_cast<BlockId>(writer.function.blocks.size());
    writer.function.blocks.emplace_back();
    for (const Id id : source_[block].arguments)
      writer.function[copied].arguments.push_back(writer.values[id] = writer.add(source_[id]));
    for (const Id id : source_[block].instrs) copy(id, writer, copied);
    return copied;
  }

  Program& program_;
  Function source_;
  ValueTable<Piece> piece_of_;
  ValueTable<std::optional<std::int64_t>> slot_of_;  // for a value that another piece uses
  std::map<DType, Store> stores_;
  Writer host_;
};

}  // namespace

void split_long_code(Program& program) { program.host = Splitter(program).run(); }

}  // namespace cotan::detail
