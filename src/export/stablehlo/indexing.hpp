// Reads and updates of a Selection as StableHLO. Nothing that they get or select is empty.
#pragma once

#include "export/stablehlo/writer.hpp"
#include "ops/selection.hpp"

namespace cotan::detail::hlo {

Tensor write_read(Writer& out, const Selection& selection, const Tensor& x, const Tensors& indices);
Tensor write_update(Writer& out, const Selection& selection, Combine how, const Tensor& x,
                    const Tensor& values, const Tensors& indices);

/// The shape that index tensors broadcast to.
Shape common_shape(const Tensors& indices);

}  // namespace cotan::detail::hlo
