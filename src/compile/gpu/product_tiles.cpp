// A square of threads computes a tile of a product. Slabs of both factors pass through shared
// memory, and each thread keeps a small square of results in registers.
#include "compile/gpu/products.hpp"

#include <cmath>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr int side = 16;  // of the square of threads
constexpr int slab = 16;  // of the depth
constexpr int most_reach = 4;
constexpr double enough_blocks = 64;
static_assert(side * side == usual_block);

class ProductWriter final : public ChainRewriter {
 public:
  ProductWriter(const RowPlan& plan, const Instr& product)
      : ChainRewriter(plan.kernel),
        plan_(plan),
        product_(product),
        sizes_(plan.kernel.products[product.immediate]),
        dtype_(product.type.dtype) {
    const auto blocks = [&] {
      return plan.typical(plan.spine) * std::ceil(plan.target.typical(sizes_.rows) / tile()) *
             std::ceil(plan.target.typical(sizes_.columns) / tile());
    };
    const double shorter =
        std::min(plan.target.typical(sizes_.rows), plan.target.typical(sizes_.columns));
    while (reach_ > 1 && (blocks() < enough_blocks || tile() >= 2 * shorter)) reach_ /= 2;
  }

  GridKernel write() {
    copy_parameters();
    copy_repeatable(entry_block);
    Values extents = extents_of(plan_.spine);
    for (const Dim size : {sizes_.rows, sizes_.columns})
      extents.push_back(ceil_divide(to.size(size), tile()));
    const Values corner = unflatten(to.position(Op::block_index), extents);
    enter(plan_.spine, corner);
    copy_repeatable(plan_.spine.leaf);
    write_tile(corner[corner.size() - 2] * tile(), corner.back() * tile());

    GridKernel grid{to.finish(), axes_of(plan_)};
    grid.function.threads = usual_block;
    grid.axes.push_back({sizes_.rows, tile()});
    grid.axes.push_back({sizes_.columns, tile()});
    return grid;
  }

 private:
  // One factor, as lines that run along the depth: rows of `a`, or columns of `b`.
  struct Factor {
    Value matrix, first_line;
    Dim lines, line_stride, depth_stride;
    Value cells;
  };

  [[nodiscard]] int tile() const { return side * reach_; }
  // One more than a tile, so that a line lies in different banks.
  [[nodiscard]] Affine cell(Value line, Value k) const {
    return affine(k) * (tile() + 1) + affine(line);
  }

  // Neighbouring threads read along whichever axis is contiguous. What lies outside counts as zero.
  void load_slab(const Factor& factor, Value start) {
    to.loop(LoopKind::unrolled, reach_, [&](Value step) {
      const Value item = step * usual_block + to.position(Op::thread_index);
      const bool runs_in_depth = factor.depth_stride == 1;
      const Value line = runs_in_depth ? item / slab : item % tile();
      const Value k = runs_in_depth ? item % slab : item / tile();
      const Value last_line = to.size(factor.lines - 1), last_k = to.size(sizes_.depth - 1);
      const Value element = to.load(
          {factor.matrix, affine(min(factor.first_line + line, last_line)) * factor.line_stride +
                              affine(min(start + k, last_k)) * factor.depth_stride});
      to.store({factor.cells, cell(line, k)}, select(start + k <= last_k, element, 0));
    });
  }

  void for_each_result(FunctionRef<void(Value line_a, Value line_b, const Affine& slot)> body) {
    const Value thread = to.position(Op::thread_index);
    to.loop(LoopKind::unrolled, reach_, [&](Value i) {
      to.loop(LoopKind::unrolled, reach_, [&](Value j) {
        body(thread / side + i * side, thread % side + j * side, affine(i) * reach_ + affine(j));
      });
    });
  }

  void write_tile(Value first_row, Value first_column) {
    const auto cells = [&] { return to.allocate(dtype_, slab * (tile() + 1), Space::shared); };
    const Factor a{mapped(product_.operands[0]),
                   first_row,
                   sizes_.rows,
                   sizes_.a_row,
                   sizes_.a_column,
                   cells()};
    const Factor b{mapped(product_.operands[1]),
                   first_column,
                   sizes_.columns,
                   sizes_.b_column,
                   sizes_.b_row,
                   cells()};
    const Value sums = to.allocate(dtype_, reach_ * reach_);
    for_each_result(
        [&](Value, Value, const Affine& slot) { to.store({sums, slot}, to.constant(0, dtype_)); });

    to.loop(LoopKind::serial, to.size(0), to.size(sizes_.depth), slab, [&](Value start) {
      load_slab(a, start);
      load_slab(b, start);
      to.barrier();
      to.loop(LoopKind::serial, slab, [&](Value k) {
        for_each_result([&](Value row, Value column, const Affine& slot) {
          to.store({sums, slot},
                   multiply_add(to.load({a.cells, cell(row, k)}),
                                to.load({b.cells, cell(column, k)}), to.load({sums, slot})));
        });
      });
      to.barrier();
    });

    for_each_result([&](Value i, Value j, const Affine& slot) {
      const Value row = first_row + i, column = first_column + j;
      to.branch((row < to.size(sizes_.rows)) & (column < to.size(sizes_.columns)),
                [&] { inline_block(product_.body, Values{row, column, to.load({sums, slot})}); });
    });
  }

  const RowPlan& plan_;
  const Instr& product_;
  const Product& sizes_;
  DType dtype_;
  int reach_ = most_reach;  // a thread's results along each side
};

}  // namespace

const Instr* product_in(const RowPlan& plan) {
  for (const Id id : plan.kernel[plan.spine.leaf].instrs)
    if (plan.kernel[id].op == Op::product) return &plan.kernel[id];
  return nullptr;
}

GridKernel map_to_product_tiles(const RowPlan& plan) {
  return ProductWriter(plan, *product_in(plan)).write();
}

}  // namespace cotan::detail
