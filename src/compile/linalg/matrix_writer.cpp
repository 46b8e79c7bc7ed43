#include "compile/linalg/matrix_writer.hpp"

#include "compile/statements.hpp"

namespace cotan::detail::dense {

using namespace loops;

MatrixWriter::MatrixWriter(Lowering& lowering, bool is_unrolled)
    : at(lowering),
      out(at.out()),
      dtype(at.result().dtype),
      is_unrolled_(is_unrolled),
      batch_(at.result().shape) {
  batch_.resize(batch_.size() - 2);
}

void MatrixWriter::write(Lowering& at, bool is_unrolled, void (*algorithm)(MatrixWriter&)) {
  MatrixWriter writer(at, is_unrolled);
  if (!is_unrolled) return algorithm(writer);
  at.for_each(LoopKind::parallel, writer.batch_, [&](const Position& lane) {
    writer.lane_ = lane;
    algorithm(writer);
  });
}

void MatrixWriter::range(Value begin, Dim end, Body body) {
  if (!is_unrolled_) return out.loop(LoopKind::serial, begin, size(end), 1, body);
  for (std::int64_t i = *out.function().as_dim(begin.id); i < end; ++i) body(size(i));
}

void MatrixWriter::each(Dim rows, Dim columns, FunctionRef<void(Value, Value)> body) {
  if (is_unrolled_)
    return steps(rows, [&](Value i) { steps(columns, [&](Value j) { body(i, j); }); });
  at.for_each(LoopKind::parallel, batch_, [&](const Position& lane) {
    lane_ = lane;
    out.loop(LoopKind::parallel, rows,
             [&](Value i) { out.loop(LoopKind::parallel, columns, [&](Value j) { body(i, j); }); });
  });
}

void MatrixWriter::each(Dim count, Body body) {
  each(1, count, [&](Value, Value j) { body(j); });
}

void MatrixWriter::once(FunctionRef<void()> body) {
  each(1, [&](Value) { body(); });
}

Position MatrixWriter::position(Value i, Value j) const {
  Position whole = lane_;
  for (const Value index : {i, j}) whole.push_back(out.flattened(affine(index)));
  return whole;
}

// A strided access is an instruction for each lane. In a loop, through a buffer, it compiles once.
bool MatrixWriter::stages(Dim rows, Dim columns) const {
  return is_unrolled_ && batch_.count() != 1 && rows * columns > most_tiny_elements;
}

void MatrixWriter::in_loops(Dim rows, Dim columns, FunctionRef<void(Value, Value)> body) {
  out.loop(LoopKind::serial, rows,
           [&](Value i) { out.loop(LoopKind::serial, columns, [&](Value j) { body(i, j); }); });
}

void MatrixWriter::finish(Formula element) {
  const Shape& shape = at.result().shape;
  const Dim rows = shape[shape.size() - 2], columns = shape.back();
  const Value result = at.result_buffer();
  const auto put = [&](Value i, Value j, Value value) {
    out.store({result, flat_index(position(i, j), shape)}, value);
  };
  if (!stages(rows, columns))
    return each(rows, columns, [&](Value i, Value j) { put(i, j, element(i, j)); });
  const Matrix staged(*this, rows, columns);
  each(rows, columns, [&](Value i, Value j) { staged.set(i, j, element(i, j)); });
  in_loops(rows, columns, [&](Value i, Value j) { put(i, j, staged(i, j)); });
}

MatrixWriter::Matrix::Matrix(MatrixWriter& writer, Dim rows, Dim columns)
    : writer_(writer),
      rows_(rows),
      columns_(columns),
      buffer_(writer.is_unrolled_
                  ? writer.out.allocate(writer.dtype, rows * columns)
                  : writer.out.allocate(writer.dtype, writer.batch_.count() * rows * columns,
                                        Space::workspace)) {}

Address MatrixWriter::Matrix::at(Value i, Value j) const {
  const Affine within = affine(i) * columns_ + affine(j);
  if (writer_.is_unrolled_) return {buffer_, within};
  return {buffer_, flat_index(writer_.lane_, writer_.batch_) * (rows_ * columns_) + within};
}

void MatrixWriter::Matrix::load(std::size_t operand, Dim first_column) const {
  MatrixWriter& w = writer_;
  const Shape& shape = w.at.operand(operand).shape;
  const Dim rows = shape[shape.size() - 2], columns = shape.back();
  const auto read = [&](Value i, Value j) {
    return w.at.read_broadcast(operand, w.position(i, j));
  };
  const auto fill = [&](Formula element) {
    w.each(rows, columns,
           [&](Value i, Value j) { set(i, j + w.size(first_column), element(i, j)); });
  };
  if (!w.stages(rows, columns)) return fill(read);
  const Matrix staged(w, rows, columns);
  w.in_loops(rows, columns, [&](Value i, Value j) { staged.set(i, j, read(i, j)); });
  fill([&](Value i, Value j) { return staged(i, j); });
}

void MatrixWriter::Matrix::exchange(Value i, Value other, Dim end, Value j) const {
  const Value own = (*this)(i, j);
  if (!writer_.is_unrolled_) {
    const Value row = min(convert(other, i64), writer_.size(end - 1));  // a float may round up
    set(i, j, (*this)(row, j));
    return set(row, j, own);
  }
  writer_.range(i + 1, end, [&](Value row) {  // registers have no addresses
    const Value is_chosen = other == convert(row, other.dtype()), theirs = (*this)(row, j);
    set(i, j, select(is_chosen, theirs, (*this)(i, j)));
    set(row, j, select(is_chosen, own, theirs));
  });
}

}  // namespace cotan::detail::dense
