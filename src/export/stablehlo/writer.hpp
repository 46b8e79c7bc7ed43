// StableHLO as text, in MLIR's generic form, which is the same in every version.
#pragma once

#include "core/error.hpp"
#include "graph/array.hpp"
#include "loops/loops.hpp"

#include <cotan/detail/function_ref.hpp>

namespace cotan::detail::hlo {

struct Tensor {
  std::string name;
  DType dtype = bool_;
  Shape shape;

  [[nodiscard]] Spec spec() const { return {dtype, shape}; }
};
using Tensors = std::vector<Tensor>;
using Body = FunctionRef<Tensors(const Tensors&)>;

std::vector<Spec> specs_of_tensors(const Tensors& tensors);
/// "1, 2, 3", and that as an attribute.
std::string listed(const Ints& numbers);
std::string int_array(const Ints& numbers);
Ints ints_of(const Shape& shape);
/// An attribute with a row for each axis, from a list of the amounts before and after each.
std::string padding_table(const Ints& amounts);

class Writer {
 public:
  /// A module whose `main` has this body.
  std::string module(std::span<const Spec> inputs, Body body);

  /// A name without a dot is StableHLO's.
  Tensors op_with_regions(std::string_view name, const Tensors& operands,
                          std::span<const Spec> results, std::string_view attributes,
                          const std::vector<std::string>& regions);
  Tensor op(std::string_view name, const Tensors& operands, const Spec& result,
            std::string_view attributes = "");
  /// Its result has the type of its last operand.
  Tensor map(std::string_view name, const Tensors& operands);
  /// Its body may use any tensor from around it.
  std::string region(std::span<const Spec> arguments, Body body);

  Tensor constant(Scalar value, DType dtype, const Shape& shape = {});
  Tensor constant(const Array& stored);
  Tensor like(Scalar value, const Tensor& x) { return constant(value, x.dtype, x.shape); }
  Tensor iota(DType dtype, const Shape& shape, std::size_t axis);

  Tensor reshape(const Tensor& x, const Shape& shape);
  /// As NumPy broadcasts, or with axis 0 of `x` at `first_axis`.
  Tensor broadcast(const Tensor& x, const Shape& shape, std::optional<std::size_t> first_axis = {});
  Tensor transpose(const Tensor& x, const Ints& order);
  Tensor slice(const Tensor& x, const Ints& starts, const Ints& limits, const Ints& steps);
  Tensor concatenate(const Tensors& parts, std::size_t axis);
  Tensor convert(const Tensor& x, DType dtype);
  Tensor bitcast(const Tensor& x, DType dtype);

  /// `direction` is EQ, NE, LT, LE, GT or GE.
  Tensor compare(const Tensor& a, std::string_view direction, const Tensor& b,
                 bool in_total_order = false);
  Tensor select(const Tensor& condition, const Tensor& a, const Tensor& b);
  Tensor combine(loops::Reduction reduction, const Tensor& a, const Tensor& b);
  /// The region that combines two scalars, and the scalar that it leaves others unchanged with.
  std::string combiner(loops::Reduction reduction, DType dtype);
  Tensor identity(loops::Reduction reduction, DType dtype);
  Tensor reduce(loops::Reduction reduction, const Tensor& x, const Ints& axes);

  Tensors while_loop(const Tensors& state, FunctionRef<Tensor(const Tensors&)> goes_on, Body step);

 private:
  Tensor fresh(const Spec& spec);
  /// Gives the block's parameters and its lines.
  std::pair<std::string, std::string> block(std::span<const Spec> arguments, Body body,
                                            std::string_view terminator);

  std::string text_, indent_ = "  ";
  std::size_t count_ = 0;
};

}  // namespace cotan::detail::hlo
