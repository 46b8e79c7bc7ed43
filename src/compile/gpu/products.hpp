// Matrix products on a GPU: cuBLAS where it applies, and otherwise a tiled kernel of our own.
#pragma once

#include "compile/gpu/row_plan.hpp"

namespace cotan::detail {

/// The kernel's product, if it has one. Its spine then counts the batch.
const loops::Instr* product_in(const RowPlan& plan);

/// A block for each tile of the result, with the epilogue fused.
GridKernel map_to_product_tiles(const RowPlan& plan);

/// Whether the device has the library, and the product is worth the call.
bool suits_library(const RowPlan& plan);
/// If the library cannot take a factor's strides: a kernel whose first parts copy it.
std::optional<loops::Function> with_dense_factors(const RowPlan& plan);

/// What is left to launch once the library has written the plain product.
struct Epilogue {
  loops::Function kernel;
  loops::Values arguments;
};
/// Emits the library's calls into the host function.
std::optional<Epilogue> call_library(const RowPlan& plan, std::span<const loops::Value> arguments,
                                     loops::Builder& host);

}  // namespace cotan::detail
