#include "backends/source/expressions.hpp"

#include "core/error.hpp"

#include <cmath>

namespace cotan::detail {
namespace {

using namespace loops;
using Operands = std::span<const std::string>;

std::string filled(std::string_view pattern, const std::string& text) {
  return fmt::format(fmt::runtime(pattern), text);
}

std::string call(const Dialect& dialect, std::string_view name, DType dtype, Operands in) {
  std::string text = fmt::format("{}{}(", name, dtype == f32 ? dialect.f32_suffix : "");
  for (const std::string& operand : in) text += operand + (&operand == &in.back() ? ")" : ", ");
  return text;
}

std::string float_expression(const Dialect& dialect, const Instr& instr, Operands in) {
  const DType dtype = instr.type.dtype;
  switch (instr.op) {
    case Op::add: return in[0] + " + " + in[1];
    case Op::subtract: return in[0] + " - " + in[1];
    case Op::multiply: return in[0] + " * " + in[1];
    case Op::divide: return in[0] + " / " + in[1];
    case Op::scale:
      if (dialect.has_scale) return call(dialect, "scale", dtype, in);
      return fmt::format("({0} == 0 || {1} == 0) && {0} * {1} != {0} * {1} ? 0 : {0} * {1}", in[0],
                         in[1]);
    case Op::negate: return "-" + in[0];
    case Op::multiply_add: return call(dialect, "fma", dtype, in);
    case Op::abs: return call(dialect, "fabs", dtype, in);
    case Op::math: return call(dialect, definition_of(instr.math()).name, dtype, in);
    default: return call(dialect, name_of(instr.op), dtype, in);
  }
}

// Arithmetic goes through an unsigned type that is not promoted to int, so that it wraps.
std::string integer_expression(Op op, DType dtype, Operands in) {
  const std::string_view wide = itemsize(dtype) == 8 ? "u64" : "u32";
  const std::string a = in[0], b = in.size() > 1 ? in[1] : "";
  const std::string negated = fmt::format("({})(0 - ({}){})", c_type(dtype), wide, a);
  const auto wrapping = [&](char sign) {
    return fmt::format("({0}){1} {2} ({0}){3}", wide, a, sign, b);
  };
  const std::size_t count_mask = 8 * itemsize(dtype) - 1;
  const bool is_signed = is_signed_integer(dtype);
  switch (op) {
    case Op::add: return wrapping('+');
    case Op::subtract: return wrapping('-');
    case Op::multiply: return wrapping('*');
    case Op::divide:
      return fmt::format("{1} == 0 ? 0 : {2}{0} / {1}", a, b,
                         is_signed ? fmt::format("{} == -1 ? {} : ", b, negated) : "");
    case Op::remainder:
      return fmt::format("{1} == 0{2} ? 0 : {0} % {1}", a, b,
                         is_signed ? " || " + b + " == -1" : "");
    case Op::negate: return negated;
    case Op::abs: return is_signed ? fmt::format("{0} < 0 ? {1} : {0}", a, negated) : a;
    case Op::shift_left: return fmt::format("({}){} << ({} & {})", wide, a, b, count_mask);
    case Op::shift_right: return fmt::format("{} >> ({} & {})", a, b, count_mask);
    default: bug(fmt::format("{} has no source for integers", name_of(op)));
  }
}

std::string conversion(const Dialect& dialect, const std::string& x, DType from, DType to) {
  if (to == bool_) return x + " != 0";
  if (!is_floating(from) || is_floating(to)) return x;
  const auto limit = [&](Scalar value, DType as) {
    return c_constant(dialect, to_bits(value, as), as);
  };
  return fmt::format("{0} != {0} ? ({1})0 : {0} <= {2} ? {3} : {0} >= {4} ? {5} : ({1}){0}", x,
                     c_type(to), limit(lowest(to), from), limit(lowest(to), to),
                     limit(highest(to), from), limit(highest(to), to));
}

}  // namespace

std::string_view c_type(DType dtype) {
  return dtype == bool_ ? "u8" : dtype == tape_dtype ? "u64" : cotan::to_string(dtype);
}

std::string c_constant(const Dialect& dialect, Bits bits, DType dtype) {
  const Scalar value = from_bits(bits, dtype);
  if (!is_floating(dtype)) {
    const bool is_plain = value.integer >= 0 && value.integer <= INT32_MAX;
    return is_plain ? fmt::format("({}){}", c_type(dtype), value.integer)
                    : fmt::format("({}){:#x}UL", c_type(dtype), static_cast<Bits>(value.integer));
  }
  if (!std::isfinite(value.real))
    return dtype == f32 ? filled(dialect.f32_of_bits, fmt::format("{:#x}U", bits))
                        : filled(dialect.f64_of_bits, fmt::format("{:#x}UL", bits));
  return dtype == f32 ? fmt::format("({:.8e}f)", value.real) : fmt::format("({:.16e})", value.real);
}

std::string c_bitcast(const Dialect& dialect, const std::string& x, DType from, DType to) {
  if (is_floating(from) == is_floating(to)) return x;
  if (is_floating(from)) return filled(from == f32 ? dialect.bits_of_f32 : dialect.bits_of_f64, x);
  return to == f32 ? filled(dialect.f32_of_bits, "(u32)" + x)
                   : filled(dialect.f64_of_bits, "(u64)" + x);
}

std::string c_expression(const Dialect& dialect, const Instr& instr, DType operand, Operands in) {
  const DType dtype = instr.type.dtype;
  switch (instr.op) {
    case Op::bit_and: return in[0] + " & " + in[1];
    case Op::bit_or: return in[0] + " | " + in[1];
    case Op::bit_xor: return in[0] + " ^ " + in[1];
    case Op::equal: return in[0] + " == " + in[1];
    case Op::not_equal: return in[0] + " != " + in[1];
    case Op::less: return in[0] + " < " + in[1];
    case Op::less_equal: return in[0] + " <= " + in[1];
    case Op::select: return fmt::format("{} ? {} : {}", in[0], in[1], in[2]);
    case Op::convert: return conversion(dialect, in[0], operand, dtype);
    case Op::bitcast: return c_bitcast(dialect, in[0], operand, dtype);
    case Op::min:
    case Op::max:
      return fmt::format("{0} {2} {1}{3} ? {0} : {1}", in[0], in[1],
                         instr.op == Op::min ? '<' : '>',
                         is_floating(dtype) ? fmt::format(" || {0} != {0}", in[0]) : "");
    default:
      return is_floating(dtype) ? float_expression(dialect, instr, in)
                                : integer_expression(instr.op, dtype, in);
  }
}

std::string c_combine(const Dialect& dialect, Reduction reduction, DType dtype,
                      const std::string& a, const std::string& b) {
  const std::string in[] = {a, b};
  return c_expression(dialect, {.op = combining_op(reduction, dtype), .type = {dtype}}, dtype, in);
}

}  // namespace cotan::detail
