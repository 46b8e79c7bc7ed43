// Writes a Function. As it goes it folds constants, shares equal pure values, and places each
// outside every loop that it does not depend on, so no later pass has to.
#pragma once

#include "core/index_set.hpp"
#include "loops/evaluate.hpp"

#include <cotan/detail/function_ref.hpp>

#include <unordered_map>

namespace cotan::detail::loops {

class Builder;

/// A value of the function being built.
struct Value {
  Builder* builder = nullptr;
  Id id = {};

  [[nodiscard]] bool exists() const { return builder != nullptr; }
  [[nodiscard]] const Instr& instr() const;
  [[nodiscard]] Type type() const { return instr().type; }
  [[nodiscard]] DType dtype() const { return type().dtype; }
  /// A constant of the same dtype.
  [[nodiscard]] Value like(Scalar number) const;
};

using Values = SmallVector<Value, 4>;

/// An operand of arithmetic. A C++ number takes the dtype of the Value beside it.
struct ValueOrNumber {
  Value value;
  Scalar number;

  ValueOrNumber(Value v) : value(v) {}
  template <Number T>
  ValueOrNumber(T n) : number(n) {}
};

/// An element of a buffer.
struct Address {
  Value buffer;
  Affine index = {};
};

/// `value`, an i64, as an index.
Affine affine(Value value);

class Builder {
 public:
  Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// Makes room for this many values. Growing a long function would briefly hold it twice.
  void reserve(std::size_t values);
  /// Drops the values that nothing uses, and hands over the function.
  Function finish();
  [[nodiscard]] const Function& function() const { return function_; }

  /// A new parameter of the function. `size` is that of a buffer.
  Value parameter(Type type, Dim size = 0);

  Value constant(Scalar number, DType dtype, int lanes = 1);
  Value size(Dim size);
  Value lane_index(int lanes);
  /// `op` is `thread_index` or `block_index`.
  Value position(Op op);
  Value value_of(const Affine& index);
  /// A pure op. Scalars among vector operands are splatted, and the result has their lanes.
  Value pure(Op op, DType result, std::span<const Value> operands, std::uint8_t kind = 0);
  Value splat(Value scalar, int lanes);
  Value first_lanes(Value count, int lanes);
  Value reduce_lanes(Reduction reduction, Value vector);

  Value allocate(DType dtype, Dim size, Space space = Space::local);
  Value offset(const Address& start, std::optional<DType> viewed_as = {});
  Value buffer_at(Value address, DType dtype);
  Value load(const Address& address, Value mask = {});
  void store(const Address& address, Value value, Value mask = {});
  void accumulate(Reduction reduction, const Address& address, Value value, Value mask = {});
  void atomic(Reduction reduction, const Address& address, Value value);
  void copy(Value to, Value from, Dim size, bool is_aligned = false);

  void loop(LoopKind kind, Value begin, Value end, std::int64_t step,
            FunctionRef<void(Value)> body);
  void loop(LoopKind kind, Dim extent, FunctionRef<void(Value)> body);
  /// Nothing is hoisted out of a branch, so it can guard a slow or unsafe path.
  void branch(Value condition, FunctionRef<void()> body);
  void check(Value holds, Value value, Value limit, Check message);
  void barrier();
  Value shuffle(Value value, int flipped_bits);
  void launch(std::size_t kernel, std::span<const Value> arguments);
  void leave_if(Value condition);
  Value has_failed();
  Value call(Callee callee, DType result, std::span<const Value> arguments);
  /// `op` is `product` or `tiled_product`, and `body` gets the arguments that it names.
  void product(Op op, const Product& product, std::span<const Value> matrices,
               FunctionRef<void(std::span<const Value>)> body);

  /// `index` with the constants, sums and multiples among its terms opened up, so that strides
  /// show.
  [[nodiscard]] Affine flattened(const Affine& index) const;
  /// Whether `value` can be used here: its block is still open.
  [[nodiscard]] bool in_scope(Value value) const;

 private:
  struct Scope {
    BlockId block;
    std::size_t hoist_limit;  // the outermost depth that a value made here may move to
  };
  struct HashAffine {
    std::size_t operator()(const Affine& index) const;
  };
  struct Position {
    std::uint32_t depth;
    BlockId block;
  };

  Value define(Instr instr, std::size_t depth);
  Value append(Instr instr, std::size_t depth);
  Value append(Instr instr) { return append(std::move(instr), scopes_.size() - 1); }
  Value share(Instr instr);
  [[nodiscard]] Value simplified(const Instr& instr);
  Instr access(Op op, const Address& address);
  void write(Instr instr, Value value, Value mask);
  void nest(Instr owner, std::span<const Type> arguments, bool hoists,
            FunctionRef<void(std::span<const Value>)> body);

  Function function_;
  std::vector<Position> positions_;  // of each value
  std::vector<Scope> scopes_;
  IndexSet shared_;
  std::unordered_map<Affine, Bits, HashAffine> index_numbers_;
};

inline const Instr& Value::instr() const { return builder->function()[id]; }

Value apply(Op op, std::initializer_list<ValueOrNumber> operands);

// Comparisons build a bool; `&`, `|` and `!` serve as its logic.
inline Value operator+(ValueOrNumber a, ValueOrNumber b) { return apply(Op::add, {a, b}); }
inline Value operator-(ValueOrNumber a, ValueOrNumber b) { return apply(Op::subtract, {a, b}); }
inline Value operator*(ValueOrNumber a, ValueOrNumber b) { return apply(Op::multiply, {a, b}); }
inline Value operator/(ValueOrNumber a, ValueOrNumber b) { return apply(Op::divide, {a, b}); }
inline Value operator%(ValueOrNumber a, ValueOrNumber b) { return apply(Op::remainder, {a, b}); }
inline Value operator&(ValueOrNumber a, ValueOrNumber b) { return apply(Op::bit_and, {a, b}); }
inline Value operator|(ValueOrNumber a, ValueOrNumber b) { return apply(Op::bit_or, {a, b}); }
inline Value operator^(ValueOrNumber a, ValueOrNumber b) { return apply(Op::bit_xor, {a, b}); }
inline Value operator<<(Value a, ValueOrNumber b) { return apply(Op::shift_left, {a, b}); }
inline Value operator>>(Value a, ValueOrNumber b) { return apply(Op::shift_right, {a, b}); }
inline Value operator==(Value a, ValueOrNumber b) { return apply(Op::equal, {a, b}); }
inline Value operator!=(Value a, ValueOrNumber b) { return apply(Op::not_equal, {a, b}); }
inline Value operator<(Value a, ValueOrNumber b) { return apply(Op::less, {a, b}); }
inline Value operator<=(Value a, ValueOrNumber b) { return apply(Op::less_equal, {a, b}); }
inline Value operator>(Value a, ValueOrNumber b) { return apply(Op::less, {b, a}); }
inline Value operator>=(Value a, ValueOrNumber b) { return apply(Op::less_equal, {b, a}); }
inline Value operator-(Value x) { return apply(Op::negate, {x}); }
inline Value operator!(Value x) { return x ^ true; }

inline Value abs(Value x) { return apply(Op::abs, {x}); }
inline Value sqrt(Value x) { return apply(Op::sqrt, {x}); }
inline Value min(Value a, ValueOrNumber b) { return apply(Op::min, {a, b}); }
inline Value max(Value a, ValueOrNumber b) { return apply(Op::max, {a, b}); }
inline Value is_nan(Value x) { return apply(Op::not_equal, {x, x}); }
inline Value multiply_add(ValueOrNumber a, ValueOrNumber b, ValueOrNumber c) {
  return apply(Op::multiply_add, {a, b, c});
}
/// At least one of `a` and `b` must be a Value.
Value select(Value condition, ValueOrNumber a, ValueOrNumber b);
Value convert(Value x, DType dtype);
Value bitcast(Value x, DType dtype);
Value math(Math function, std::span<const Value> operands);
Value combine(Reduction reduction, Value a, Value b);

}  // namespace cotan::detail::loops
