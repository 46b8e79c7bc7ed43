#include "loops/evaluate.hpp"

#include <cmath>

namespace cotan::detail::loops {
namespace {

// Turns a function of T values, with no captures, into an Evaluator.
template <class T, class F>
Evaluator lift(F /*function*/) {
  return [](Bits a, [[maybe_unused]] Bits b, [[maybe_unused]] Bits c) {
    if constexpr (std::is_invocable_v<F, T>)
      return pack(F()(unpack<T>(a)));
    else if constexpr (std::is_invocable_v<F, T, T>)
      return pack(F()(unpack<T>(a), unpack<T>(b)));
    else
      return pack(F()(unpack<T>(a), unpack<T>(b), unpack<T>(c)));
  };
}

template <class T, std::size_t... I>
Evaluator math_evaluator(Math function, std::index_sequence<I...> /*all*/) {
  const Evaluator table[] = {[](Bits a, Bits b, Bits) {
    return pack(static_cast<T>(definition_of(Math{I}).evaluate(unpack<T>(a), unpack<T>(b))));
  }...};
  return table[static_cast<std::size_t>(function)];
}

template <class T>
Evaluator float_evaluator(const Instr& instr) {
  switch (instr.op) {
    case Op::add: return lift<T>([](T a, T b) { return a + b; });
    case Op::subtract: return lift<T>([](T a, T b) { return a - b; });
    case Op::multiply: return lift<T>([](T a, T b) { return a * b; });
    case Op::divide: return lift<T>([](T a, T b) { return a / b; });
    case Op::multiply_add: return lift<T>([](T a, T b, T c) { return std::fma(a, b, c); });
    case Op::scale:
      return lift<T>(
          [](T a, T b) { return std::isnan(a * b) && (a == 0 || b == 0) ? T{0} : a * b; });
    case Op::negate: return lift<T>([](T a) { return -a; });
    case Op::abs: return lift<T>([](T a) { return std::abs(a); });
    case Op::sqrt: return lift<T>([](T a) { return std::sqrt(a); });
    case Op::floor: return lift<T>([](T a) { return std::floor(a); });
    case Op::ceil: return lift<T>([](T a) { return std::ceil(a); });
    case Op::trunc: return lift<T>([](T a) { return std::trunc(a); });
    case Op::rint: return lift<T>([](T a) { return std::rint(a); });
    case Op::math:
      return math_evaluator<T>(instr.math(),
                               std::make_index_sequence<std::size_t(Math::fmod) + 1>());
    default: return nullptr;
  }
}

template <class T>
Evaluator integer_evaluator(Op op) {
  using U = std::uint64_t;  // wraps, where T might overflow
  constexpr U count_mask = 8 * sizeof(T) - 1;
  switch (op) {
    case Op::add: return lift<T>([](T a, T b) { return T(U(a) + U(b)); });
    case Op::subtract: return lift<T>([](T a, T b) { return T(U(a) - U(b)); });
    case Op::multiply: return lift<T>([](T a, T b) { return T(U(a) * U(b)); });
    case Op::divide:
      return lift<T>([](T a, T b) {
        return T(b == 0 ? 0 : std::cmp_equal(b, -1) ? -U(a) : a / b);
      });
    case Op::remainder:
      return lift<T>([](T a, T b) { return T(b == 0 || std::cmp_equal(b, -1) ? 0 : a % b); });
    case Op::negate: return lift<T>([](T a) { return T(-U(a)); });
    case Op::abs: return lift<T>([](T a) { return T(std::cmp_less(a, 0) ? -U(a) : U(a)); });
    case Op::shift_left: return lift<T>([](T a, T b) { return T(U(a) << (U(b) & count_mask)); });
    case Op::shift_right: return lift<T>([](T a, T b) { return T(a >> (U(b) & count_mask)); });
    default: return nullptr;
  }
}

template <class T>
Evaluator typed_evaluator(const Instr& instr) {
  switch (instr.op) {
    case Op::equal: return lift<T>([](T a, T b) { return a == b; });
    case Op::not_equal: return lift<T>([](T a, T b) { return a != b; });
    case Op::less: return lift<T>([](T a, T b) { return a < b; });
    case Op::less_equal: return lift<T>([](T a, T b) { return a <= b; });
    // NOLINTBEGIN(misc-redundant-expression): a != a finds NaN, for any T
    case Op::min: return lift<T>([](T a, T b) { return a < b || a != a ? a : b; });
    case Op::max: return lift<T>([](T a, T b) { return a > b || a != a ? a : b; });
    // NOLINTEND(misc-redundant-expression)
    case Op::convert:
      return with_type(instr.type.dtype, []<class To>(To) {
        return lift<T>([](T a) { return convert_number<To>(a); });
      });
    default: break;
  }
  if constexpr (std::is_floating_point_v<T>)
    return float_evaluator<T>(instr);
  else if constexpr (Integer<T>)
    return integer_evaluator<T>(instr.op);
  else
    return nullptr;
}

}  // namespace

Bits to_bits(Scalar value, DType dtype) {
  Bits bits = 0;
  store_scalar(&bits, dtype, 0, value);
  return bits;
}

Scalar from_bits(Bits bits, DType dtype) { return load_scalar(&bits, dtype); }

Evaluator evaluator_of(const Instr& instr, DType operand) {
  switch (instr.op) {
    case Op::bit_and: return [](Bits a, Bits b, Bits) { return a & b; };
    case Op::bit_or: return [](Bits a, Bits b, Bits) { return a | b; };
    case Op::bit_xor: return [](Bits a, Bits b, Bits) { return a ^ b; };
    case Op::select: return [](Bits a, Bits b, Bits c) { return a != 0 ? b : c; };
    case Op::bitcast: return [](Bits a, Bits, Bits) { return a; };
    default: return with_type(operand, [&]<class T>(T) { return typed_evaluator<T>(instr); });
  }
}

Op combining_op(Reduction reduction, DType dtype) {
  switch (reduction) {
    case Reduction::sum: return dtype == bool_ ? Op::max : Op::add;
    case Reduction::product: return dtype == bool_ ? Op::min : Op::multiply;
    case Reduction::min: return Op::min;
    case Reduction::max: return Op::max;
  }
  __builtin_unreachable();
}

Scalar identity_of(Reduction reduction, DType dtype) {
  if (reduction == Reduction::min) return highest(dtype);
  if (reduction == Reduction::max) return lowest(dtype);
  return detail::convert(reduction == Reduction::product ? 1 : 0, dtype);
}

}  // namespace cotan::detail::loops
