// Operations on the bits of integers.
#include "ops/elementwise.hpp"
#include "ops/named_sizes.hpp"
#include "ops/threefry.hpp"

#include <cotan/detail/draws.hpp>

namespace cotan {
namespace detail {
namespace {

using loops::Op;
using loops::Value;

int width_of(Value x) { return 8 * static_cast<int>(itemsize(x.dtype())); }
Value is_valid_count(Value count) { return (count >= 0) & (count < width_of(count)); }

const Primitive and_p = elementwise("bitwise_and").lower(Op::bit_and);
const Primitive or_p = elementwise("bitwise_or").lower(Op::bit_or);
const Primitive xor_p = elementwise("bitwise_xor").lower(Op::bit_xor);
const Primitive not_p = elementwise("bitwise_not").lower([](Value x) { return x ^ -1; }, 1);
const Primitive left_shift_p =
    elementwise("left_shift")
        .lower([](Value x, Value count) { return select(is_valid_count(count), x << count, 0); },
               1);
const Primitive right_shift_p = elementwise("right_shift")
                                    .lower(
                                        [](Value x, Value count) {
                                          const Value emptied = is_signed_integer(x.dtype())
                                                                    ? x >> (width_of(x) - 1)
                                                                    : x.like(0);
                                          return select(is_valid_count(count), x >> count, emptied);
                                        },
                                        1);
const Primitive threefry_p = elementwise("threefry_2x32").lower(threefry, 120);

const Savable bits_primitives{&and_p,        &or_p,          &xor_p,     &not_p,
                              &left_shift_p, &right_shift_p, &threefry_p};

}  // namespace
}  // namespace detail

using namespace detail;

Array bitwise_and(Operand a, Operand b) { return promote_and_bind(and_p, Domain::bits, a, b); }
Array bitwise_or(Operand a, Operand b) { return promote_and_bind(or_p, Domain::bits, a, b); }
Array bitwise_xor(Operand a, Operand b) { return promote_and_bind(xor_p, Domain::bits, a, b); }
Array bitwise_not(Operand x) { return promote_and_bind(not_p, Domain::bits, x); }
Array left_shift(Operand x, Operand count) {
  return promote_and_bind(left_shift_p, Domain::integers, x, count);
}
Array right_shift(Operand x, Operand count) {
  return promote_and_bind(right_shift_p, Domain::integers, x, count);
}

Array detail::threefry_2x32(Operand key, Operand counter) {
  const CallSite site(key.location);
  Array operands[] = {std::move(key.array), std::move(counter.array)};
  for (Array& operand : operands) {
    const Spec& spec = spec_of(operand);
    if (spec.dtype != u64 && !(spec.weak && spec.dtype == i64))
      fail("threefry_2x32 takes u64 arrays, not {}", spec);
    operand = adapt(std::move(operand), u64);
  }
  unify_sizes("threefry_2x32", operands);
  return bind_one(threefry_p, operands);
}

}  // namespace cotan
