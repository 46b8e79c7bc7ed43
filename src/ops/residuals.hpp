// What a region's forward part hands to its linear part. Whatever is cheap to make again from
// inputs that the linear part can see for itself is not handed over.
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

class Residuals {
 public:
  /// `is_at_hand` says which of the region's inputs the linear part can have for nothing.
  Residuals(Linearized parts, const Flags& is_at_hand);

  /// The region's outputs, and then the values to save.
  [[nodiscard]] Arrays run_forward(std::span<const Array> inputs) const;
  /// A tangent for each output, or an empty handle. Only the inputs that it `uses` need be there.
  [[nodiscard]] Arrays run_linear(std::span<const Array> inputs, std::span<const Array> saved,
                                  std::span<const Array> tangents) const;

  [[nodiscard]] const Flags& has_tangent() const { return parts_.has_tangent; }
  [[nodiscard]] std::vector<Spec> saved_specs() const;
  [[nodiscard]] bool uses(std::size_t input) const { return is_remade_[saving_.inputs[input]]; }

 private:
  [[nodiscard]] std::span<const ValueId> residuals() const;

  Linearized parts_;
  Graph saving_;
  std::vector<std::vector<ValueId>> saved_;  // each is one value, or scalars that go as a vector
  PerValue<bool> is_remade_;
};

}  // namespace cotan::detail
