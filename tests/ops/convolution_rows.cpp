// Convolution and pooling in the op table. Small sizes are sums of terms, and larger ones products.
#include "ops/table.hpp"

#include <cotan/convolution.hpp>

namespace cotan::test {
namespace {

const std::string channels_last = "NHWC,HWIO,NHWC";

std::vector<Row> primitive_rows() {
  return {
      {"conv", OP(conv(a, b, {.padding = "SAME", .layout = channels_last})),
       jax("lax.conv_general_dilated(a, b, (1, 1), 'SAME', None, None, ('NHWC', 'HWIO', 'NHWC'))",
           "2x5x7x3 3x2x3x5; 1x1x1x1 1x1x1x1; 0x3x3x2 2x2x2x2; 3x4x3x9 5x7x9x19", "floats")},
      {"conv_in_groups", OP(conv(a, b, {.strides = 2, .padding = {{2, 1}}, .groups = 2})),
       jax("lax.conv_general_dilated(a, b, (2,), ((2, 1),), feature_group_count=2)",
           "3x10x39 12x5x3; 2x2x9 2x1x4", "floats")},
      {"max_pool", OP(max_pool(a, 3, {.strides = 2, .padding = 1, .layout = "NHWC"})),
       jax("lax.reduce_window(a, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "
           "((0, 0), (1, 1), (1, 1), (0, 0)))",
           "2x5x6x19; 1x1x1x1", "floats")},
  };
}

std::vector<Row> composed_rows() {
  return {
      {"conv_of_integers", OP(conv(a, b)),
       jax("lax.conv(a, b, (1,), 'VALID')", "2x3x9 4x3x2", "i32")},
      {"conv_3d", OP(conv(a, b, {.strides = {1, 2, 3}, .padding = "SAME"})),
       jax("lax.conv(a, b, (1, 2, 3), 'SAME')", "2x3x3x5x7 7x3x2x3x2", "f64")},
      {"conv_dilated",
       OP(conv(a, b,
               {.strides = {2, 1},
                .padding = {{-1, 2}, {3, -2}},
                .dilation = {2, 3},
                .input_dilation = {1, 2}})),
       jax("lax.conv_general_dilated(a, b, (2, 1), ((-1, 2), (3, -2)), (1, 2), (2, 3))",
           "2x3x9x6 5x3x3x2", "f64")},
      {"conv_depthwise", OP(conv(a, b, {.padding = 1, .groups = 19, .layout = "NHWC,OIHW,NCWH"})),
       jax("lax.conv_general_dilated(a, b, (1, 1), ((1, 1), (1, 1)), None, None, "
           "('NHWC', 'OIHW', 'NCWH'), 19)",
           "2x4x5x19 19x1x3x3; 1x4x5x19 38x1x5x5", "floats")},
      {"conv_transpose", OP(conv_transpose(a, b, {.strides = {2, 3}, .padding = "SAME"})),
       jax("lax.conv_transpose(a, b, (2, 3), 'SAME')", "2x4x3x5 3x2x5x6; 1x2x2x1 4x7x1x1",
           "floats")},
      {"conv_transpose_of_kernel",
       OP(conv_transpose(a, b, {.strides = 3, .dilation = 2, .transpose_kernel = true})),
       jax("lax.conv_transpose(a, b, (3,), 'VALID', (2,), transpose_kernel=True)",
           "2x5x3 3x4x3; 1x2x1 1x1x1", "f64")},
      {"max_pool_tiles", OP(max_pool(a, {2, 3})),
       jax("lax.reduce_window(a, -np.inf, lax.max, (1, 1, 2, 3), (1, 1, 2, 3), 'VALID')",
           "2x3x4x9; 1x2x5x7; 1x1x1x4", "floats")},
      {"avg_pool", OP(avg_pool(a, 3, {.strides = 1, .padding = "SAME", .dilation = 2})),
       jax("lax.reduce_window(a, 0.0, lax.add, (1, 1, 3), (1, 1, 1), 'SAME', None, (1, 1, 2)) / 3",
           "2x3x19", "floats")},
      {"avg_pool_without_padding",
       OP(avg_pool(a, 2, {.padding = "SAME", .layout = "HNWC", .count_include_pad = false})),
       jax("np.divide(*(lax.reduce_window(x, 0.0, lax.add, (2, 1, 2, 1), (2, 1, 2, 1), 'SAME') "
           "for x in (a, a * 0 + 1)))",
           "3x2x5x3", "floats")},
  };
}

const Rows primitives(Made::with_primitives, primitive_rows),
    composed(Made::by_composition, composed_rows);

}  // namespace
}  // namespace cotan::test
