#include "loops/builder.hpp"

#include "core/hash.hpp"

#include <algorithm>

namespace cotan::detail::loops {
namespace {

constexpr Type index_type{i64};

Type vector_of(DType dtype, int lanes) {
  return {dtype, Form::value, static_cast<std::uint16_t>(lanes)};
}

template <class Kind>
std::uint8_t byte(Kind kind) {
  return static_cast<std::uint8_t>(kind);
}

// Walking backwards meets every use before its definition.
void drop_unused(Function& function, BlockId block, ValueTable<bool>& used) {
  std::vector<Id>& instrs = function[block].instrs;
  for (std::size_t i = instrs.size(); i-- > 0;) {
    const Instr& instr = function[instrs[i]];
    if (!instr.is_pure() && instr.op != Op::load && instr.op != Op::allocate)
      used[instrs[i]] = true;
    if (!used[instrs[i]]) continue;
    if (instr.has_body()) drop_unused(function, instr.body, used);
    function.for_each_use(instr, [&](Id operand) { used[operand] = true; });
  }
  std::erase_if(instrs, [&](Id id) { return !used[id]; });
}

}  // namespace

Value Value::like(Scalar number) const { return builder->constant(number, dtype()); }

Affine affine(Value value) { return {0, {{value.id, 1}}}; }

std::size_t Builder::HashAffine::operator()(const Affine& index) const {
  std::uint64_t hash = mix(0, DimAccess::bits(index.offset));
  for (const Term& term : index.terms)
    hash = mix(mix(hash, static_cast<std::uint64_t>(term.value)), DimAccess::bits(term.stride));
  return hash;
}

Builder::Builder() : scopes_{{entry_block, 0}} {}

void Builder::reserve(std::size_t values) {
  function_.instrs.reserve(values);
  positions_.reserve(values);
}

Function Builder::finish() {
  ValueTable<bool> used(function_);
  drop_unused(function_, entry_block, used);
  return std::move(function_);
}

bool Builder::in_scope(Value value) const {
  if (value.builder != this) return false;
  const Position position = positions_[static_cast<std::size_t>(value.id)];
  return position.depth < scopes_.size() && scopes_[position.depth].block == position.block;
}

Value Builder::define(Instr instr, std::size_t depth) {
  function_.instrs.push_back(std::move(instr));
  positions_.push_back({static_cast<std::uint32_t>(depth), scopes_[depth].block});
  return {this, static_cast<Id>(function_.instrs.size() - 1)};
}

// A construct joins its block only once it is closed, so a value hoisted out of it lands before it.
Value Builder::append(Instr instr, std::size_t depth) {
  const Value value = define(std::move(instr), depth);
  function_[scopes_[depth].block].instrs.push_back(value.id);
  return value;
}

Value Builder::share(Instr instr) {
  std::uint64_t hash =
      mix(mix(0, Bits{byte(instr.op)} | Bits{instr.kind} << 8U | pack(instr.type) << 16U),
          instr.immediate);
  for (const Id operand : instr.operands) hash = mix(hash, static_cast<std::uint64_t>(operand));
  std::uint32_t& known = shared_.find(hash, [&](std::uint32_t i) {
    const Instr& other = function_.instrs[i];
    return other.op == instr.op && other.kind == instr.kind && other.type == instr.type &&
           other.immediate == instr.immediate && other.operands == instr.operands;
  });
  if (known != IndexSet::none && in_scope({this, Id{known}})) return {this, Id{known}};

  std::size_t depth = instr.operands.empty() ? 0 : scopes_.back().hoist_limit;
  function_.for_each_use(instr, [&](Id operand) {
    depth = std::max<std::size_t>(depth, positions_[static_cast<std::size_t>(operand)].depth);
  });
  const Value value = append(std::move(instr), depth);
  known = static_cast<std::uint32_t>(value.id);
  return value;
}

Value Builder::parameter(Type type, Dim size) {
  type.dtype = storage_of(type.dtype);
  const Value value =
      define({.op = Op::argument, .type = type, .immediate = DimAccess::bits(size)}, 0);
  function_[entry_block].arguments.push_back(value.id);
  return value;
}

Value Builder::constant(Scalar number, DType dtype, int lanes) {
  return share({.type = vector_of(storage_of(dtype), lanes), .immediate = to_bits(number, dtype)});
}

Value Builder::size(Dim size) {
  if (size.is_constant()) return constant(size.value(), i64);
  return share({.op = Op::size, .type = index_type, .immediate = DimAccess::bits(size)});
}

Value Builder::lane_index(int lanes) {
  return share({.op = Op::lane_index, .type = vector_of(i64, lanes)});
}

Value Builder::position(Op op) { return share({.op = op, .type = index_type}); }

Value Builder::value_of(const Affine& index) {
  Value total = size(index.offset);
  for (const Term& term : index.terms) total = total + Value{this, term.value} * size(term.stride);
  return total;
}

// Only rewrites that hold for every input, NaN and signed zeros included.
Value Builder::simplified(const Instr& instr) {
  const auto operand = [&](std::size_t i) { return Value{this, instr.operands[i]}; };
  const auto is_constant = [&](Id id) { return function_[id].op == Op::constant; };
  const auto is = [&](std::size_t i, int number) {
    const Instr& source = operand(i).instr();
    return source.op == Op::constant && source.immediate == to_bits(number, source.type.dtype);
  };

  if (std::ranges::all_of(instr.operands, is_constant)) {
    Bits bits[3] = {};
    for (std::size_t i = 0; i < instr.operands.size(); ++i) bits[i] = operand(i).instr().immediate;
    const Evaluator evaluate = evaluator_of(instr, operand(0).dtype());
    if (evaluate != nullptr)
      return share({.type = instr.type, .immediate = evaluate(bits[0], bits[1], bits[2])});
  }
  const bool is_exact = !is_floating(instr.type.dtype);
  switch (instr.op) {
    case Op::add:
    case Op::bit_or:
      if (is_exact && (is(0, 0) || is(1, 0))) return operand(is(0, 0) ? 1 : 0);
      break;
    case Op::subtract: return is(1, 0) ? operand(0) : Value{};
    case Op::multiply:
      if (is(0, 1) || is(1, 1)) return operand(is(0, 1) ? 1 : 0);
      if (is_exact && (is(0, 0) || is(1, 0))) return operand(is(0, 0) ? 0 : 1);
      break;
    case Op::bit_and:
      if (instr.type.dtype == bool_ && (is(0, 1) || is(1, 1))) return operand(is(0, 1) ? 1 : 0);
      break;
    case Op::divide: return is(1, 1) ? operand(0) : Value{};
    case Op::select: return is_constant(instr.operands[0]) ? operand(is(0, 0) ? 2 : 1) : Value{};
    case Op::convert:
    case Op::bitcast: return operand(0).type() == instr.type ? operand(0) : Value{};
    default: break;
  }
  return {};
}

Value Builder::pure(Op op, DType result, std::span<const Value> operands, std::uint8_t kind) {
  int lanes = 1;
  for (const Value operand : operands) lanes = std::max<int>(lanes, operand.type().lanes);
  Instr instr{.op = op, .kind = kind, .type = vector_of(storage_of(result), lanes)};
  for (const Value operand : operands) instr.operands.push_back(splat(operand, lanes).id);
  const Value simpler = simplified(instr);
  return simpler.exists() ? simpler : share(std::move(instr));
}

Value Builder::splat(Value scalar, int lanes) {
  if (scalar.type().lanes == lanes) return scalar;
  const Type type = vector_of(scalar.dtype(), lanes);
  if (scalar.instr().op == Op::constant)
    return share({.type = type, .immediate = scalar.instr().immediate});
  return share({.op = Op::splat, .type = type, .operands = {scalar.id}});
}

Value Builder::first_lanes(Value count, int lanes) {
  return share({.op = Op::first_lanes, .type = vector_of(bool_, lanes), .operands = {count.id}});
}

Value Builder::reduce_lanes(Reduction reduction, Value vector) {
  if (!vector.type().is_vector()) return vector;
  return share({Op::reduce_lanes, byte(reduction), {vector.dtype()}, {}, 0, {vector.id}});
}

Value Builder::allocate(DType dtype, Dim size, Space space) {
  return append(
      {Op::allocate, byte(space), {storage_of(dtype), Form::buffer}, {}, DimAccess::bits(size)});
}

Affine Builder::flattened(const Affine& index) const {
  constexpr int most_steps = 32;  // a long chain of additions is better left as one value
  Affine flat{index.offset};
  SmallVector<Term, 8> pending(std::span<const Term>(index.terms));
  for (int step = 0; !pending.empty(); ++step) {
    const auto [id, stride] = pending.back();
    pending.pop_back();
    const Instr& instr = function_[id];
    const auto small_dim = [&](Id value) -> std::optional<Dim> {
      const std::optional<Dim> dim = function_.as_dim(value);
      return dim && std::abs(double(estimate(*dim)) * double(estimate(stride))) < 0x1p56
                 ? dim
                 : std::nullopt;
    };
    const bool may_open = step < most_steps;
    if (const std::optional<Dim> known = small_dim(id)) {
      flat.offset += *known * stride;
    } else if (may_open && (instr.op == Op::splat || instr.op == Op::add)) {
      for (const Id operand : instr.operands) pending.push_back({operand, stride});
    } else if (const std::optional<Dim> factor = may_open && instr.op == Op::multiply
                                                     ? small_dim(instr.operands[1])
                                                     : std::nullopt) {
      pending.push_back({instr.operands[0], stride * *factor});
    } else if (stride != 0) {
      flat = std::move(flat) + Affine{0, {{id, stride}}};
    }
  }
  return flat;
}

Instr Builder::access(Op op, const Address& address) {
  const Affine index = flattened(address.index);
  const auto [entry, is_new] = index_numbers_.try_emplace(index, function_.indices.size());
  if (is_new) function_.indices.push_back(index);
  int lanes = 1;
  for (const Term& term : index.terms)
    lanes = std::max<int>(lanes, function_[term.value].type.lanes);
  return {op, 0, vector_of(address.buffer.dtype(), lanes), {}, entry->second, {address.buffer.id}};
}

Value Builder::offset(const Address& start, std::optional<DType> viewed_as) {
  Instr instr = access(Op::offset, start);
  instr.type = {storage_of(viewed_as.value_or(start.buffer.dtype())), start.buffer.type().form};
  return share(std::move(instr));
}

Value Builder::buffer_at(Value address, DType dtype) {
  return share(
      {.op = Op::buffer_at, .type = {storage_of(dtype), Form::buffer}, .operands = {address.id}});
}

Value Builder::load(const Address& address, Value mask) {
  Instr instr = access(Op::load, address);
  if (mask.exists() && instr.type.is_vector()) instr.operands.push_back(mask.id);
  if (address.buffer.type().form != Form::read_only_buffer) return append(std::move(instr));
  // A buffer of named size may be empty, so a gather from it must not leave a loop that is too.
  const auto counts = [&](const Term& term) {
    return function_[term.value].op == Op::argument || function_[term.value].op == Op::lane_index;
  };
  if (const Instr& buffer = address.buffer.instr();
      buffer.op == Op::argument && !buffer.size().is_constant()) {
    const auto& terms = function_.index_of(instr).terms;
    if (terms.empty() || !std::ranges::all_of(terms, counts)) return append(std::move(instr));
  }
  instr.kind = instr.has_mask() ? 1 : 0;  // keeps the two apart in the table
  return share(std::move(instr));
}

void Builder::write(Instr instr, Value value, Value mask) {
  instr.operands.push_back(splat(value, instr.type.lanes).id);
  if (mask.exists() && instr.type.is_vector()) instr.operands.push_back(mask.id);
  append(std::move(instr));
}

void Builder::store(const Address& address, Value value, Value mask) {
  write(access(Op::store, address), value, mask);
}

void Builder::accumulate(Reduction reduction, const Address& address, Value value, Value mask) {
  Instr instr = access(Op::accumulate, address);
  instr.kind = byte(reduction);
  write(std::move(instr), value, mask);
}

void Builder::atomic(Reduction reduction, const Address& address, Value value) {
  Instr instr = access(Op::atomic, address);
  instr.kind = byte(reduction);
  write(std::move(instr), value, {});
}

void Builder::copy(Value to, Value from, Dim size, bool is_aligned) {
  append({Op::copy, byte(is_aligned), {}, {}, DimAccess::bits(size), {to.id, from.id}});
}

void Builder::nest(Instr owner, std::span<const Type> arguments, bool hoists,
                   FunctionRef<void(std::span<const Value>)> body) {
  owner.body = static_cast<BlockId>(function_.blocks.size());
  function_.blocks.emplace_back();
  const std::size_t depth = scopes_.size();
  scopes_.push_back({owner.body, hoists ? scopes_.back().hoist_limit : depth});
  Values values;
  for (const Type type : arguments) {
    values.push_back(define({.op = Op::argument, .type = type}, depth));
    function_[owner.body].arguments.push_back(values.back().id);
  }
  body(values);
  scopes_.pop_back();
  append(std::move(owner));
}

void Builder::loop(LoopKind kind, Value begin, Value end, std::int64_t step,
                   FunctionRef<void(Value)> body) {
  const std::optional<Dim> first = function_.as_dim(begin.id), last = function_.as_dim(end.id);
  const bool may_leave = kind == LoopKind::open || kind == LoopKind::lanes;
  if (!may_leave && first && last && known_at_most(*last - *first, step)) {
    if (*last > *first) body(begin);
    return;
  }
  // A task's body becomes a function of its own, where a value is cheaper made than passed.
  nest({Op::loop, byte(kind), {}, {}, static_cast<Bits>(step), {begin.id, end.id}},
       {&index_type, 1}, kind != LoopKind::threads,
       [&](std::span<const Value> counter) { body(counter[0]); });
}

void Builder::loop(LoopKind kind, Dim extent, FunctionRef<void(Value)> body) {
  loop(kind, size(0), size(extent), 1, body);
}

void Builder::branch(Value condition, FunctionRef<void()> body) {
  if (condition.instr().op != Op::constant)
    nest({.op = Op::branch, .operands = {condition.id}}, {}, false,
         [&](std::span<const Value>) { body(); });
  else if (condition.instr().immediate != 0)
    body();
}

void Builder::check(Value holds, Value value, Value limit, Check message) {
  if (holds.instr().op == Op::constant && holds.instr().immediate != 0) return;
  function_.checks.push_back(std::move(message));
  const int lanes = holds.type().lanes;
  append({.op = Op::check,
          .immediate = function_.checks.size() - 1,
          .operands = {holds.id, splat(value, lanes).id, splat(limit, lanes).id}});
}

void Builder::barrier() { append({.op = Op::barrier}); }

Value Builder::shuffle(Value value, int flipped_bits) {
  return append({Op::shuffle, 0, value.type(), {}, static_cast<Bits>(flipped_bits), {value.id}});
}

void Builder::launch(std::size_t kernel, std::span<const Value> arguments) {
  Instr instr{.op = Op::launch, .immediate = kernel};
  for (const Value argument : arguments) instr.operands.push_back(argument.id);
  append(std::move(instr));
}

void Builder::leave_if(Value condition) { append({.op = Op::leave, .operands = {condition.id}}); }

Value Builder::has_failed() { return append({.op = Op::failed}); }

Value Builder::call(Callee callee, DType result, std::span<const Value> arguments) {
  function_.callees.push_back(std::move(callee));
  Instr instr{.op = Op::call, .type = {result}, .immediate = function_.callees.size() - 1};
  for (const Value argument : arguments) instr.operands.push_back(argument.id);
  return append(std::move(instr));
}

void Builder::product(Op op, const Product& product, std::span<const Value> matrices,
                      FunctionRef<void(std::span<const Value>)> body) {
  const DType dtype = matrices[0].dtype();
  function_.products.push_back(product);
  Instr instr{.op = op, .type = {dtype}, .immediate = function_.products.size() - 1};
  for (const Value matrix : matrices) instr.operands.push_back(matrix.id);
  const Type per_element[] = {index_type, index_type, {dtype}};
  const Type per_tile[] = {
      index_type, index_type, index_type, index_type, {dtype, Form::read_only_buffer}, index_type};
  if (op == Op::product)
    nest(std::move(instr), per_element, false, body);
  else
    nest(std::move(instr), per_tile, false, body);
}

namespace {

Values typed(std::initializer_list<ValueOrNumber> operands) {
  const Value model = std::ranges::find_if(operands, [](const ValueOrNumber& x) {
                        return x.value.exists();
                      })->value;
  Values values;
  for (const ValueOrNumber& x : operands)
    values.push_back(x.value.exists() ? x.value : model.like(x.number));
  return values;
}

}  // namespace

Value apply(Op op, std::initializer_list<ValueOrNumber> operands) {
  const Values values = typed(operands);
  const bool compares = op >= Op::equal && op <= Op::less_equal;
  return values[0].builder->pure(op, compares ? bool_ : values[0].dtype(), values);
}

Value select(Value condition, ValueOrNumber a, ValueOrNumber b) {
  const Values sides = typed({a, b});
  return condition.builder->pure(Op::select, sides[0].dtype(),
                                 Values{condition, sides[0], sides[1]});
}

Value convert(Value x, DType dtype) { return x.builder->pure(Op::convert, dtype, {&x, 1}); }
Value bitcast(Value x, DType dtype) { return x.builder->pure(Op::bitcast, dtype, {&x, 1}); }

Value math(Math function, std::span<const Value> operands) {
  return operands[0].builder->pure(Op::math, operands[0].dtype(), operands, byte(function));
}

Value combine(Reduction reduction, Value a, Value b) {
  return apply(combining_op(reduction, a.dtype()), {a, b});
}

}  // namespace cotan::detail::loops
