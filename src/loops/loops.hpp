// Loops, the second of the two intermediate forms: structured loops over buffers and scalars.
//
// A Function is a flat list of instructions, each of which defines at most one SSA value, and a
// tree of blocks that gives their order. What must change lives in a buffer. An address is a
// buffer and an affine index, so any pass can read off a stride.
#pragma once

#include "core/dim.hpp"
#include "core/id_table.hpp"
#include "loops/math.hpp"

#include <functional>
#include <string>
#include <vector>

namespace cotan::detail::loops {

enum class Id : std::uint32_t {};
enum class BlockId : std::uint32_t {};

/// Any scalar or pointer, in the low bytes.
using Bits = std::uint64_t;

enum class Form : std::uint8_t {
  value,
  buffer,
  read_only_buffer,  // nothing that this function can observe writes it, so its loads are pure
};

struct Type {
  DType dtype = bool_;
  Form form = Form::value;
  std::uint16_t lanes = 1;

  [[nodiscard]] bool is_buffer() const { return form != Form::value; }
  [[nodiscard]] bool is_vector() const { return lanes > 1; }
  friend bool operator==(Type, Type) = default;
};

// clang-format off
enum class Op : std::uint8_t {
  // Pure, and defined for every input. Integers wrap.
  constant,    // immediate: its Bits, the same in each lane
  size,        // immediate: a Dim, as an i64
  lane_index,  // 0, 1, 2, ... as i64
  add, subtract, multiply,
  divide, remainder,  // integers truncate, and give 0 for a divisor of 0; no float remainder
  multiply_add,       // a * b + c, with one rounding where the target can
  scale,              // a * b, but 0 where that is NaN and either is 0
  ldexp,              // (a, n, mask): a * 2^n for a whole float n, or 0 where the mask is off.
                      // Only on whole vectors of AVX-512
  negate, abs,
  min, max,  // NaN if either is
  sqrt, floor, ceil, trunc, rint,
  bit_and, bit_or, bit_xor,
  shift_left, shift_right,  // the count is taken modulo the width
  equal, not_equal, less, less_equal,
  select,
  convert,  // as `convert_number`
  bitcast,
  math,          // kind: Math
  splat,         // a scalar in every lane
  first_lanes,   // (count): a mask of that many leading lanes
  reduce_lanes,  // kind: Reduction
  thread_index, block_index,  // on a GPU: this thread's place in its block, and the block's
  buffer_at,     // (address): the buffer that a tape's handle points to
  offset,        // (buffer)[index]: the buffer that starts there

  // Memory. With a vector term in its index, an access has lanes and may end with a mask.
  argument,    // of a block; immediate: for a buffer, its size
  allocate,    // kind: Space; immediate: its size. It lives until its block ends
  load,        // (buffer, mask?)[index]; lanes that are masked off hold any value
  store,       // (buffer, value, mask?)[index]
  accumulate,  // (buffer, value, mask?)[index]; kind: Reduction. Iterations may be reordered
  atomic,      // the same, on a GPU, where any thread may reach the same element
  copy,        // (to, from); immediate: the size. The two are disjoint or the same.
               // kind: 1 if both are aligned to its bytes, a power of two, or else to 16

  // Control.
  loop,           // (begin, end); kind: LoopKind; immediate: the step. Body: (i)
  leave,          // (condition). If it holds, ends the `open` loop in whose own block it stands
  failed,         // whether a check or a callee has failed
  call,           // (arguments...); immediate: an entry of `callees`. Gives 64 bits
  branch,         // (condition). The body runs if it holds
  check,          // (holds, value, limit); immediate: an entry of `checks`
  barrier,        // waits for every thread of the block, and shows each what the others wrote
  shuffle,        // (value) of the thread whose index differs by the bits of the immediate, below 32
  launch,         // (arguments...); immediate: an entry of the Program's `kernels`. One that has
                  // `threads` takes the number of blocks first
  product,        // (a, b); immediate: an entry of `products`. Body: (row, column, value). On the
                  // CPU, tables of the offsets of a's rows and columns may follow, for its strides
  tiled_product,  // the same, once scheduled. Body: (row, column, rows, columns, tile, stride);
                  // or an empty body, and a dense matrix to write as one more operand
};
// clang-format on

enum class Reduction : std::uint8_t { sum, product, min, max };

enum class LoopKind : std::uint8_t {
  serial,
  parallel,  // its iterations meet only through `accumulate`
  threads,   // each iteration is a task for the pool
  open,      // serial, and may be left early
  lanes,     // open, and no iteration reads what another wrote
  unrolled,  // serial, short and of constant length, so its counter may index registers
};

enum class Space : std::uint8_t {
  local,      // of a small, constant size: registers or the stack
  workspace,  // the planner finds it a place
  shared,     // of a constant size, and one for a whole block of GPU threads
};

struct Term {
  Id value;  // an i64
  Dim stride;

  friend bool operator==(const Term&, const Term&) = default;
};

/// `offset + sum(stride * value)`, with its terms in the order of their values' definitions.
struct Affine {
  Dim offset = 0;
  SmallVector<Term, 3> terms = {};

  [[nodiscard]] Dim stride_of(Id value) const;
  [[nodiscard]] bool is_constant() const { return terms.empty() && offset.is_constant(); }
  friend bool operator==(const Affine&, const Affine&) = default;
};
Affine operator+(Affine a, const Affine& b);
Affine operator*(const Affine& a, Dim factor);

/// `message` is a format string that takes the value and the limit.
struct Check {
  std::string message;
  Location location;
};

struct CallFrame;

/// C++ that the host function calls. It gets each argument's Bits.
struct Callee {
  enum class Kind : std::uint8_t {
    effect,      // it must not run once a check has failed
    tape,        // a GPU kernel may call it too, by its name
    tape_scope,  // the same, but it only serves to free tapes early
    queued,      // it only gives a GPU work
  };

  std::string_view name;
  std::function<Bits(CallFrame&, const Bits*)> run;
  Kind kind = Kind::effect;
};

/// A product of a `rows` by `depth` matrix and a `depth` by `columns` one, with their strides.
struct Product {
  Dim rows, columns, depth;
  Dim a_row, a_column, b_row, b_column;
  bool gathers_b = false;  // tables of offsets are for its columns and rows, and not for `a`
};

struct Instr {
  Op op = Op::constant;
  std::uint8_t kind = 0;
  Type type = {};
  BlockId body = {};
  Bits immediate = 0;  // for an op with an index, an entry of `indices`
  SmallVector<Id, 3> operands = {};

  [[nodiscard]] Dim size() const { return DimAccess::from_bits(immediate); }
  [[nodiscard]] std::int64_t step() const { return static_cast<std::int64_t>(immediate); }
  [[nodiscard]] Math math() const { return static_cast<Math>(kind); }
  [[nodiscard]] Reduction reduction() const { return static_cast<Reduction>(kind); }
  [[nodiscard]] LoopKind loop_kind() const { return static_cast<LoopKind>(kind); }
  [[nodiscard]] Space space() const { return static_cast<Space>(kind); }

  [[nodiscard]] bool is_pure() const { return op <= Op::offset; }
  [[nodiscard]] bool is_access() const { return op >= Op::load && op <= Op::atomic; }
  [[nodiscard]] bool has_index() const { return is_access() || op == Op::offset; }
  [[nodiscard]] bool has_body() const { return body != BlockId{}; }
  [[nodiscard]] bool is_loop(LoopKind of) const { return op == Op::loop && loop_kind() == of; }
  [[nodiscard]] bool allocates(Space in) const { return op == Op::allocate && space() == in; }
  /// Whether it changes the buffer that is its first operand.
  [[nodiscard]] bool writes() const { return op >= Op::store && op <= Op::copy; }
  [[nodiscard]] bool has_mask() const {
    return is_access() && operands.size() == (op == Op::load ? 2U : 3U);
  }
};

struct Block {
  std::vector<Id> arguments;
  std::vector<Id> instrs;
};

inline constexpr BlockId entry_block{};

struct Function {
  std::vector<Instr> instrs;
  std::vector<Block> blocks{1};
  std::vector<Affine> indices;
  std::vector<Check> checks;
  std::vector<Callee> callees;
  std::vector<Product> products;
  int threads = 0;  // in a block, for a kernel that is scheduled for a GPU
  // For a kernel that cotan assembles itself, the 8-byte cells of scratch in its last parameter.
  std::int64_t spills = 0;

  const Instr& operator[](Id id) const { return instrs[static_cast<std::size_t>(id)]; }
  Instr& operator[](Id id) { return instrs[static_cast<std::size_t>(id)]; }
  const Block& operator[](BlockId id) const { return blocks[static_cast<std::size_t>(id)]; }
  Block& operator[](BlockId id) { return blocks[static_cast<std::size_t>(id)]; }

  [[nodiscard]] const std::vector<Id>& parameters() const { return blocks[0].arguments; }
  [[nodiscard]] const Affine& index_of(const Instr& instr) const {
    return indices[instr.immediate];
  }
  [[nodiscard]] Id counter_of(const Instr& loop) const { return (*this)[loop.body].arguments[0]; }
  /// The value of a `size`, or of an i64 `constant`.
  [[nodiscard]] std::optional<Dim> as_dim(Id id) const;
  /// How often a loop from 0 in steps of 1 runs, where that is a Dim.
  [[nodiscard]] std::optional<Dim> extent_of(const Instr& loop) const;
  /// The buffer that this one is an `offset` into, or else itself.
  [[nodiscard]] Id base_of(Id buffer) const;

  /// Calls `f(id)` for each value that `instr` reads, apart from its body.
  template <class F>
  void for_each_use(const Instr& instr, F f) const {
    for (const Id operand : instr.operands) f(operand);
    if (instr.has_index())
      for (const Term& term : index_of(instr).terms) f(term.value);
  }

  /// Calls `f(id, instr)` for everything in a block and the blocks inside it, in program order.
  template <class F>
  void walk(BlockId block, const F& f) const {
    for (const Id id : (*this)[block].instrs) {
      const Instr& instr = (*this)[id];
      f(id, instr);
      if (instr.has_body()) walk(instr.body, f);
    }
  }

  /// Whether `holds(instr)` for anything in a block or the blocks inside it.
  template <class F>
  [[nodiscard]] bool contains(BlockId block, const F& holds) const {
    bool found = false;
    walk(block, [&](Id, const Instr& instr) { found = found || holds(instr); });
    return found;
  }
  [[nodiscard]] bool has(Op op, BlockId block = entry_block) const {
    return contains(block, [&](const Instr& instr) { return instr.op == op; });
  }
};

/// A table with an entry for each value of a Function.
template <class T>
struct ValueTable : IdTable<Id, T> {
  explicit ValueTable(const Function& function, const T& initial = T())
      : IdTable<Id, T>(function.instrs.size(), initial) {}
};

/// Marks the values that `block` or a block inside it defines, arguments included.
ValueTable<bool> defined_in(const Function& function, BlockId block);

/// An output that may be written over an input, if nobody else holds that input.
struct Donation {
  std::size_t input, output;
};

/// The host function takes the inputs, the outputs and the blocks of workspace, in that order.
/// It does the scalar work itself, and launches a kernel for each fused loop nest. For a GPU, an
/// input may be a scalar.
struct Program {
  Function host;
  std::vector<Function> kernels;
  std::size_t inputs = 0, outputs = 0;
  std::vector<Symbol> symbols;  // the caller gives a value for each
  std::vector<Dim> workspace;   // the bytes of each block
  std::vector<Donation> donations;

  /// The number of launches in the host function.
  [[nodiscard]] std::size_t launch_count() const;
};

std::string_view name_of(Op op);
std::string to_string(const Function& function);
std::string to_string(const Program& program);

/// Reports a bug, and blames `pass`, unless types agree and every value is in scope where used.
void verify(const Function& function, std::string_view pass);
void verify(const Program& program, std::string_view pass);

}  // namespace cotan::detail::loops
