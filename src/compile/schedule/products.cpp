#include "compile/schedule/schedule.hpp"
#include "loops/rewriter.hpp"

#include <numeric>

namespace cotan::detail {
namespace {

using namespace loops;

class ProductTiler final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(Id id) override {
    const Instr& instr = from[id];
    if (instr.op != Op::product) return copy(id);
    const Product& product = from.products[instr.immediate];
    Values matrices = operands_of(instr);
    const Value dense = dense_destination(instr);
    if (dense.exists()) matrices.push_back(dense);
    to.product(Op::tiled_product, product, matrices, [&](std::span<const Value> block) {
      if (!dense.exists()) write_epilogue(instr, block);
    });
  }

  // Where the product goes, if all that its body does is to store it.
  Value dense_destination(const Instr& instr) {
    const Block& body = from[instr.body];
    if (body.instrs.size() != 1) return {};
    const Instr& store = from[body.instrs[0]];
    if (store.op != Op::store || store.operands[1] != body.arguments[2]) return {};
    mapped(body.arguments[0]) = mapped(body.arguments[1]) = to.size(0);
    return to.offset(address_of(store));
  }

  void write_epilogue(const Instr& instr, std::span<const Value> block) {
    const Product& product = from.products[instr.immediate];
    const Value first_row = block[0], rows = block[2], values = block[4], stride = block[5];
    Value first_column = block[1], columns = block[3];

    // A block's width may be known, or known to need no tail.
    const auto granule =
        Target::product_granule_bytes / static_cast<std::int64_t>(itemsize(instr.type.dtype));
    if (known_at_most(product.columns, granule)) {
      first_column = to.size(0);
      columns = to.size(product.columns);
    } else if (product.columns.is_constant()) {
      columns = columns & -std::gcd(product.columns.value(), granule);
    }
    to.loop(LoopKind::serial, to.size(0), rows, 1, [&](Value i) {
      to.loop(LoopKind::parallel, to.size(0), columns, 1, [&](Value j) {
        inline_block(instr.body, Values{first_row + i, first_column + j,
                                        to.load({values, affine(i * stride) + affine(j)})});
      });
    });
  }
};

}  // namespace

Function tile_products(const Function& kernel) { return ProductTiler(kernel).run(); }

}  // namespace cotan::detail
