#include "compile/linalg/kernels.hpp"

#include "compile/linalg/matrix_writer.hpp"
#include "ops/linalg/matrices.hpp"

namespace cotan::detail::dense::kernels {
namespace {

using loops::Value;
using Matrix = MatrixWriter::Matrix;
using Variable = MatrixWriter::Variable;

// A kernel's ints are its form and then its options. Its dims are the result's rows and columns,
// and then any other sizes.
std::int64_t option(const MatrixWriter& w, std::size_t i) { return w.at.params().ints[1 + i]; }
Dim extra_size(const MatrixWriter& w) { return w.at.params().dims[2]; }
Dim operand_rows(const MatrixWriter& w) { return rows_of(w.at.operand(0).shape); }
Dim operand_columns(const MatrixWriter& w, std::size_t i = 0) {
  return w.at.operand(i).shape.back();
}

Value less_product(Value x, Value a, Value b) { return multiply_add(-a, b, x); }
Value nan_unless(Value holds, Value x) { return select(holds, x, NAN); }

// A failure at any step spreads to the last pivot.
void write_cholesky(MatrixWriter& w) {
  const Dim n = operand_rows(w);
  const Matrix a(w, n, n);
  const auto root = [&](Value k) {
    const Value pivot = a(k, k);
    return nan_unless((pivot > 0) & (pivot < INFINITY), sqrt(pivot));
  };
  a.load(0);
  w.steps(n, [&](Value k) {
    w.each(n, [&](Value i) { w.when(i > k, [&] { a.set(i, k, a(i, k) / root(k)); }); });
    w.each(n, n, [&](Value i, Value j) {
      w.when((j > k) & (i >= j), [&] { a.set(i, j, less_product(a(i, j), a(i, k), a(j, k))); });
    });
  });
  w.finish([&](Value i, Value j) {
    const Value element = select(i == j, root(i), a(i, j));
    return select(i >= j, nan_unless(!is_nan(root(w.size(n - 1))), element), 0);
  });
}

void write_substitution(MatrixWriter& w) {
  const Dim n = operand_rows(w), columns = operand_columns(w, 1);
  const Matrix a(w, n, n), x(w, n, columns);
  const auto solved = [&](Value i, Value j) {
    return option(w, 0) != 0 ? x(i, j) : x(i, j) / a(i, i);
  };
  a.load(0);
  x.load(1);
  w.steps(n, [&](Value k) {
    w.each(n, columns, [&](Value i, Value j) {
      w.when(i > k, [&] { x.set(i, j, less_product(x(i, j), a(i, k), solved(k, j))); });
    });
  });
  w.finish(solved);
}

// Gaussian elimination with partial pivoting. The pivots go in the row below the matrix.
void eliminate(MatrixWriter& w, const Matrix& a, Dim rows, Dim columns, Dim steps) {
  const Value pivots = w.size(rows);
  w.each(columns, [&](Value j) { a.set(pivots, j, w.number(0)); });
  w.steps(steps, [&](Value k) {
    w.once([&] {
      const Variable largest(abs(a(k, k))), row(convert(k, w.dtype));
      w.range(k + 1, rows, [&](Value i) {
        const Value size = abs(a(i, k)), wins = size > *largest;
        largest.set(select(wins, size, *largest));
        row.set(select(wins, convert(i, w.dtype), *row));
      });
      a.set(pivots, k, *row);
    });
    w.each(columns, [&](Value j) { a.exchange(k, a(pivots, k), rows, j); });
    w.each(rows, [&](Value i) {
      w.when(i > k, [&] { a.set(i, k, a(i, k) / select(a(k, k) == 0, 1, a(k, k))); });
    });
    w.each(rows, columns, [&](Value i, Value j) {
      w.when((i > k) & (j > k), [&] { a.set(i, j, less_product(a(i, j), a(i, k), a(k, j))); });
    });
  });
}

void write_lu(MatrixWriter& w) {
  const Dim rows = operand_rows(w), columns = operand_columns(w);
  const Matrix a(w, rows + 1, columns);
  a.load(0);
  eliminate(w, a, rows, columns, extra_size(w));
  w.finish([&](Value i, Value j) { return a(i, j); });
}

// The right-hand sides are further columns of the matrix.
void write_solve(MatrixWriter& w) {
  const Dim n = operand_rows(w), columns = operand_columns(w, 1);
  const Matrix a(w, n + 1, n + columns);
  const Value first = w.size(n);
  a.load(0);
  a.load(1, n);
  eliminate(w, a, n, n + columns, n);
  const Variable is_regular(w.number(1));
  w.steps(n, [&](Value step) {
    const Value k = w.size(n - 1) - step, pivot = a(k, k);
    is_regular.set(select((pivot != 0) & (abs(pivot) < INFINITY), *is_regular, 0));
    w.each(columns, [&](Value j) {
      const Variable rest(a(k, first + j));
      w.range(k + 1, n, [&](Value i) { rest.add_product(-a(k, i), a(i, first + j)); });
      a.set(k, first + j, *rest / pivot);
    });
  });
  w.finish([&](Value i, Value j) { return nan_unless(*is_regular != 0, a(i, first + j)); });
}

// Reflection k is I - tau v v^T. Its v is 1 in row k, and lies below the diagonal of column k.
class Householder {
 public:
  explicit Householder(MatrixWriter& writer)
      : w_(writer),
        rows_(operand_rows(w_)),
        columns_(operand_columns(w_)),
        q_columns_(w_.at.result().shape.back() - columns_),
        a_(w_, rows_, columns_ + q_columns_),
        scalars_(w_, 2, extra_size(w_)),
        tau_(w_.size(0)),
        divisor_(w_.size(1)) {}

  void write() {
    const Dim count = extra_size(w_);
    const Value q = w_.size(columns_);
    a_.load(0);
    w_.steps(count, [&](Value k) {
      w_.once([&] { choose_reflection(k); });
      w_.each(rows_, [&](Value i) {
        w_.when(i > k, [&] { a_.set(i, k, a_(i, k) / scalars_(divisor_, k)); });
      });
      w_.each(columns_, [&](Value j) { w_.when(j > k, [&] { reflect(k, j); }); });
    });
    w_.each(rows_, q_columns_,
            [&](Value i, Value j) { a_.set(i, q + j, convert(i == j, w_.dtype)); });
    w_.steps(count, [&](Value step) {
      const Value k = w_.size(count - 1) - step;
      w_.each(q_columns_, [&](Value j) { w_.when(j >= k, [&] { reflect(k, q + j); }); });
    });
    w_.finish([&](Value i, Value j) { return a_(i, j); });
  }

 private:
  // The column is scaled, so that its squares neither overflow nor vanish.
  void choose_reflection(Value k) {
    const Value head = a_(k, k);
    const Variable tail(w_.number(0)), squares(w_.number(0));
    w_.range(k + 1, rows_, [&](Value i) { tail.set(max(*tail, abs(a_(i, k)))); });
    const Value peak = max(*tail, abs(head)), is_done = *tail < least_normal(w_.dtype);
    w_.range(k, rows_, [&](Value i) {
      const Value scaled = a_(i, k) / peak;
      squares.add_product(scaled, scaled);
    });
    const Value length = peak * sqrt(*squares), image = select(head < 0, length, -length);
    scalars_.set(tau_, k, select(is_done, 0, (image - head) / image));
    scalars_.set(divisor_, k, select(is_done, 1, head - image));
    a_.set(k, k, select(is_done, head, image));
  }

  void reflect(Value k, Value j) {
    const Variable along(a_(k, j));
    w_.range(k + 1, rows_, [&](Value i) { along.add_product(a_(i, k), a_(i, j)); });
    const Value amount = *along * scalars_(tau_, k);
    a_.set(k, j, a_(k, j) - amount);
    w_.range(k + 1, rows_,
             [&](Value i) { a_.set(i, j, less_product(a_(i, j), amount, a_(i, k))); });
  }

  MatrixWriter& w_;
  Dim rows_, columns_, q_columns_;
  Matrix a_, scalars_;
  Value tau_, divisor_;  // rows of `scalars_`
};

// In round r, column p pairs with column r - p, modulo their number. No two pairs of a round share
// a column, and a sweep meets each pair once.
class Jacobi {
 public:
  explicit Jacobi(MatrixWriter& writer)
      : w_(writer),
        columns_(operand_columns(w_)),
        rows_(operand_rows(w_) - columns_ - 1),
        is_symmetric_(option(w_, 0) != 0),
        state_(w_, operand_rows(w_), columns_),
        angles_(w_, 2, columns_),
        flags_(w_.size(rows_ + columns_)),
        sine_(w_.size(0)),
        half_tangent_(w_.size(1)) {}

  void write() {
    state_.load(0);
    w_.out.loop(loops::LoopKind::serial, option(w_, 1), [&](Value) { sweep(); });
    w_.finish([&](Value i, Value j) { return state_(i, j); });
  }

 private:
  void sweep() {
    w_.each(columns_, [&](Value p) { state_.set(flags_, p, w_.number(0)); });
    w_.steps(columns_, [&](Value round) {
      const auto with_partner = [&](Value p, FunctionRef<void(Value)> body) {
        const Value q = select(round >= p, round - p, round - p + w_.size(columns_));
        w_.when(p < q, [&] { body(q); });
      };
      w_.each(columns_, [&](Value p) { with_partner(p, [&](Value q) { choose_angle(p, q); }); });
      w_.each(rows_ + columns_, columns_,
              [&](Value i, Value p) { with_partner(p, [&](Value q) { rotate(i, p, q); }); });
    });
  }

  // The rotation makes a symmetric 2 by 2 block diagonal: of v^T a v, or of (a v)^T a v.
  void choose_angle(Value p, Value q) {
    const Variable first(w_.number(0)), second(w_.number(0)), mixed(w_.number(0));
    w_.range(w_.size(0), rows_, [&](Value i) {
      const Value left = is_symmetric_ ? i + w_.size(rows_) : i;
      first.add_product(state_(left, p), state_(i, p));
      second.add_product(state_(left, q), state_(i, q));
      mixed.add_product(state_(left, p), state_(i, q));
      if (is_symmetric_) mixed.add_product(state_(left, q), state_(i, p));
    });
    const Value twice_off = is_symmetric_ ? *mixed : *mixed * 2, gap = *second - *first;

    // What rounding alone may leave off the diagonal.
    const double epsilon = epsilon_of(w_.dtype);
    const Value noise = is_symmetric_ ? (abs(*first) + abs(*second) + 0.25) * epsilon
                                      : (sqrt(*first * *second) + epsilon) * epsilon;
    const Value is_far = abs(twice_off) > noise * sqrt(convert(w_.size(rows_), w_.dtype)) * 16;
    state_.set(flags_, p, select(is_far, 1, state_(flags_, p)));

    const Value span = abs(gap) + sqrt(multiply_add(gap, gap, twice_off * twice_off));
    // Beside a large element, a small block is within the noise, but still worth turning.
    const Value least =
        max(sqrt(abs(*first * *second)) * epsilon, std::sqrt(least_normal(w_.dtype)));
    const Value tangent =
        select(abs(twice_off) > least, select(gap < 0, -twice_off, twice_off) / span, 0);
    const Value secant = sqrt(multiply_add(tangent, tangent, 1));
    angles_.set(sine_, p, tangent / secant);
    angles_.set(half_tangent_, p, tangent / (secant + 1));
  }

  // As a small change to each column, which keeps their lengths better than a cosine near 1 does.
  void rotate(Value i, Value p, Value q) {
    const Value x = state_(i, p), y = state_(i, q);
    const Value sine = angles_(sine_, p), half = angles_(half_tangent_, p);
    state_.set(i, p, less_product(x, sine, multiply_add(half, x, y)));
    state_.set(i, q, multiply_add(sine, less_product(x, half, y), y));
  }

  MatrixWriter& w_;
  Dim columns_, rows_;  // of a
  bool is_symmetric_;
  Matrix state_, angles_;
  Value flags_;                // a row of `state_`
  Value sine_, half_tangent_;  // rows of `angles_`
};

Primitive kernel(std::string_view name, void (*algorithm)(MatrixWriter&)) {
  return {
      .name = name,
      .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
        const Shape batch = *try_broadcast(batch_of(in[0]->shape), batch_of(in.back()->shape));
        return {{in[0]->dtype, stacked(batch, {params.dims[0], params.dims[1]})}};
      },
      .lowering = {.kernel =
                       [algorithm](Lowering& at) {
                         const auto form = static_cast<Form>(at.params().ints[0]);
                         MatrixWriter::write(at, form == Form::unrolled, algorithm);
                       }},
  };
}

const Primitive cholesky_kernel = kernel("cholesky_kernel", write_cholesky);
const Primitive substitution_kernel = kernel("substitution_kernel", write_substitution);
const Primitive lu_kernel = kernel("lu_kernel", write_lu);
const Primitive solve_kernel = kernel("solve_kernel", write_solve);
const Primitive qr_kernel = kernel("qr_kernel", [](MatrixWriter& w) { Householder(w).write(); });
const Primitive jacobi_kernel = kernel("jacobi_kernel", [](MatrixWriter& w) { Jacobi(w).write(); });

std::int64_t code_of(Form form) { return static_cast<std::int64_t>(form); }
Shape sides_of(In a) { return {rows_of(a), columns_of(a)}; }

}  // namespace

Array cholesky(In a, Form form) {
  return bind_one(cholesky_kernel, {a}, {{code_of(form)}, sides_of(a)});
}

Array substitute(In a, In b, bool is_unit, Form form) {
  return bind_one(substitution_kernel, {a, b}, {{code_of(form), is_unit}, sides_of(b)});
}

Array lu(In a, Dim k, Form form) {
  return bind_one(lu_kernel, {a}, {{code_of(form)}, {rows_of(a) + 1, columns_of(a), k}});
}

Array solve(In a, In b) {
  return bind_one(solve_kernel, {a, b}, {{code_of(Form::unrolled)}, sides_of(b)});
}

Array qr(In a, Dim k, Dim q_columns, Form form) {
  return bind_one(qr_kernel, {a}, {{code_of(form)}, {rows_of(a), columns_of(a) + q_columns, k}});
}

Array rotate(In state, bool is_symmetric, int sweeps, Form form) {
  return bind_one(jacobi_kernel, {state}, {{code_of(form), is_symmetric, sweeps}, sides_of(state)});
}

}  // namespace cotan::detail::dense::kernels
