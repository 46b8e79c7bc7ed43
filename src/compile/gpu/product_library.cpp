// Hands a product to cuBLAS. One batch loop becomes its stride, and the host runs any others.
#include "compile/gpu/products.hpp"
#include "core/gpu.hpp"
#include "loops/call_frame.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using namespace loops;

// Up to these, one fused kernel is done before the library and an epilogue would be.
constexpr double shallow_depth = 64, few_multiplies = 1 << 22;

// A matrix for each step of the batch: a parameter of the kernel, and the first element in it.
struct Matrices {
  Id buffer;
  Affine corner;
};

Matrices factor_of(const Function& kernel, const Instr& product, std::size_t i) {
  const Instr& start = kernel[product.operands[i]];
  return {start.operands[0], kernel.index_of(start)};
}

bool is_at_least(Dim a, Dim b) {
  return a.is_constant() == b.is_constant() && known_at_most(b - a, 0);
}

bool has_leading_dimension(Dim rows, Dim columns, Dim row, Dim column) {
  return (column == 1 && is_at_least(row, columns)) || (row == 1 && is_at_least(column, rows));
}

struct FactorLayout {
  Dim &rows, &columns, &row, &column;
};
FactorLayout layout_of(Product& p, std::size_t i) {
  return i == 0 ? FactorLayout{p.rows, p.depth, p.a_row, p.a_column}
                : FactorLayout{p.depth, p.columns, p.b_row, p.b_column};
}

bool is_readable(const RowPlan& plan, std::size_t i) {
  const Instr& product = *product_in(plan);
  Product sizes = plan.kernel.products[product.immediate];
  const auto [rows, columns, row, column] = layout_of(sizes, i);
  return has_leading_dimension(rows, columns, row, column) &&
         std::ranges::none_of(
             factor_of(plan.kernel, product, i).corner.terms,
             [&](const Term& term) { return plan.target.typical(term.stride) < 0; });
}

// Starts the kernel with a dense copy of each factor that the library cannot read.
class FactorCopier final : public ChainRewriter {
 public:
  explicit FactorCopier(const RowPlan& plan)
      : ChainRewriter(plan.kernel),
        plan_(plan),
        product_(*product_in(plan)),
        sizes_(from.products[product_.immediate]) {}

  Function write() {
    copy_parameters();
    copy_repeatable(entry_block);
    for (const std::size_t i : {0, 1})
      if (!is_readable(plan_, i)) copy_factor(i);
    inline_block(entry_block);
    return to.finish();
  }

 private:
  void copy_factor(std::size_t i) {
    const FactorLayout layout = layout_of(sizes_, i);
    const Matrices source = factor_of(from, product_, i);
    Chain batch;  // the loops that it moves with
    Dim size = layout.rows * layout.columns;
    for (const Id loop : plan_.spine.loops) {
      const Id counter = from.counter_of(from[loop]);
      if (source.corner.stride_of(counter) == 0) continue;
      batch.loops.insert(0, loop);
      corners_[i] = std::move(corners_[i]) + Affine{0, {{counter, size}}};
      size *= *from.extent_of(from[loop]);
    }
    copies_[i] = to.allocate(product_.type.dtype, size, Space::workspace);
    const auto descend = [&](const auto& self, std::size_t depth) -> void {
      if (depth < batch.loops.size())
        return to.loop(LoopKind::parallel, *from.extent_of(from[batch.loops[depth]]),
                       [&](Value index) {
                         mapped(from.counter_of(from[batch.loops[depth]])) = index;
                         self(self, depth + 1);
                       });
      to.loop(LoopKind::parallel, layout.rows, [&](Value r) {
        to.loop(LoopKind::parallel, layout.columns, [&](Value c) {
          to.store({copies_[i], mapped(corners_[i]) + affine(r) * layout.columns + affine(c)},
                   to.load({mapped(source.buffer), mapped(source.corner) + affine(r) * layout.row +
                                                       affine(c) * layout.column}));
        });
      });
    };
    descend(descend, 0);
    layout.row = layout.columns;
    layout.column = 1;
  }

  void rewrite(Id id) override {
    if (from[id].op != Op::product) return copy(id);
    Values factors = operands_of(product_);
    for (const std::size_t i : {0, 1})
      if (copies_[i].exists()) factors[i] = to.offset({copies_[i], mapped(corners_[i])});
    to.product(Op::product, sizes_, factors,
               [&](std::span<const Value> arguments) { inline_block(product_.body, arguments); });
  }

  const RowPlan& plan_;
  const Instr& product_;
  Product sizes_;
  Value copies_[2];
  Affine corners_[2];
};

// The result, if the epilogue only stores it in dense matrices.
std::optional<Matrices> plain_result(const Function& kernel, const Instr& product) {
  const Block& body = kernel[product.body];
  if (body.instrs.size() != 1) return {};
  const Instr& store = kernel[body.instrs[0]];
  if (store.op != Op::store || store.operands[1] != body.arguments[2]) return {};
  const Dim columns = kernel.products[product.immediate].columns;
  const Affine corner = kernel.index_of(store) + Affine{0, {{body.arguments[0], -columns}}} +
                        Affine{0, {{body.arguments[1], -1}}};
  if (corner.stride_of(body.arguments[0]) != 0 || corner.stride_of(body.arguments[1]) != 0)
    return {};
  return Matrices{store.operands[0], corner};
}

// Reads the product from one more parameter.
class EpilogueWriter final : public Rewriter {
 public:
  EpilogueWriter(const Function& kernel, Affine corner)
      : Rewriter(kernel), corner_(std::move(corner)) {}

  Function write(DType dtype, Dim size) {
    copy_parameters();
    results_ = to.parameter({dtype, Form::read_only_buffer}, size);
    inline_block(entry_block);
    return to.finish();
  }

 private:
  void rewrite(Id id) override {
    if (from[id].op != Op::product) return copy(id);
    const Product& sizes = from.products[from[id].immediate];
    to.loop(LoopKind::parallel, sizes.rows, [&](Value i) {
      to.loop(LoopKind::parallel, sizes.columns, [&](Value j) {
        const Value value =
            to.load({results_, mapped(corner_) + affine(i) * sizes.columns + affine(j)});
        inline_block(from[id].body, Values{i, j, value});
      });
    });
  }

  Affine corner_;
  Value results_;
};

// Its arguments are the fields of a MatrixProduct, in order.
Callee library_product(DType dtype) {
  const auto run = [dtype](CallFrame& frame, const Bits* in) {
    const auto number = [&](std::size_t i) { return unpack<std::int64_t>(in[i]); };
    const auto factor = [&](std::size_t i) {
      return MatrixProduct::Factor{unpack<void*>(in[i]), number(i + 1), number(i + 2),
                                   number(i + 3)};
    };
    frame.gpu->multiply({dtype, number(0), number(1), number(2), number(3), factor(4), factor(8),
                         unpack<void*>(in[12]), number(13)});
    return Bits{0};
  };
  return {"multiply", run, Callee::Kind::queued};
}

}  // namespace

bool suits_library(const RowPlan& plan) {
  const Product& p = plan.kernel.products[product_in(plan)->immediate];
  const GpuTarget& target = plan.target;
  const double depth = target.typical(p.depth);
  const double multiplies =
      plan.typical(plan.spine) * target.typical(p.rows) * target.typical(p.columns) * depth;
  return target.is_cuda && (depth > shallow_depth || multiplies > few_multiplies);
}

std::optional<Function> with_dense_factors(const RowPlan& plan) {
  if (is_readable(plan, 0) && is_readable(plan, 1)) return {};
  return FactorCopier(plan).write();
}

std::optional<Epilogue> call_library(const RowPlan& plan, std::span<const Value> arguments,
                                     Builder& host) {
  const Function& kernel = plan.kernel;
  const Instr& product = *product_in(plan);
  const Product& p = kernel.products[product.immediate];
  const auto argument = [&](Id parameter) {
    return arguments[std::ranges::find(kernel.parameters(), parameter) -
                     kernel.parameters().begin()];
  };

  struct BatchLoop {
    Id counter;
    Dim extent;
    Value index = {};
  };
  std::vector<BatchLoop> batch;
  Affine dense;
  Dim size = p.rows * p.columns;
  for (std::size_t i = plan.spine.loops.size(); i-- > 0;) {
    const Instr& loop = kernel[plan.spine.loops[i]];
    batch.push_back({kernel.counter_of(loop), *kernel.extent_of(loop)});
    dense = std::move(dense) + Affine{0, {{batch.back().counter, size}}};
    size *= batch.back().extent;
  }
  std::ranges::sort(batch, std::greater<>(),
                    [&](const BatchLoop& loop) { return plan.target.typical(loop.extent); });

  const std::optional<Matrices> plain = plain_result(kernel, product);
  const Value results =
      plain ? argument(plain->buffer) : host.allocate(product.type.dtype, size, Space::workspace);
  const auto call = [&] {
    Values fields{host.size(batch.empty() ? Dim(1) : batch[0].extent), host.size(p.rows),
                  host.size(p.columns), host.size(p.depth)};
    const auto add = [&](Value buffer, const Affine& corner, std::initializer_list<Dim> strides) {
      Affine start{corner.offset};
      for (std::size_t i = 1; i < batch.size(); ++i)
        start = std::move(start) + affine(batch[i].index) * corner.stride_of(batch[i].counter);
      fields.push_back(host.offset({buffer, start}));
      fields.push_back(host.size(batch.empty() ? Dim(0) : corner.stride_of(batch[0].counter)));
      for (const Dim stride : strides) fields.push_back(host.size(stride));
    };
    const Matrices a = factor_of(kernel, product, 0), b = factor_of(kernel, product, 1);
    add(argument(a.buffer), a.corner, {p.a_row, p.a_column});
    add(argument(b.buffer), b.corner, {p.b_row, p.b_column});
    add(results, plain ? plain->corner : dense, {});
    host.call(library_product(product.type.dtype), i64, fields);
  };
  const auto descend = [&](const auto& self, std::size_t i) -> void {
    if (i >= batch.size()) return call();
    host.loop(LoopKind::serial, batch[i].extent, [&](Value index) {
      batch[i].index = index;
      self(self, i + 1);
    });
  };
  descend(descend, 1);

  if (plain) return {};
  Epilogue epilogue{EpilogueWriter(kernel, dense).write(product.type.dtype, size),
                    Values(arguments)};
  epilogue.arguments.push_back(results);
  return epilogue;
}

}  // namespace cotan::detail
