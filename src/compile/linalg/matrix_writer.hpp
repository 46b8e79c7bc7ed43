// Writes an algorithm on a batch of matrices as Loops, in either of two forms.
//
// An algorithm is a series of phases. Each is a set of items that do not depend on each other.
// - Unrolled, the batch is the only loop and a matrix lives in registers. Vector lanes or GPU
//   threads then take a matrix each. Indices are constants, so tests on them fold away.
// - Otherwise a phase is a parallel loop over the batch and its items, which a GPU runs as a
// launch.
#pragma once

#include "graph/lowering.hpp"

namespace cotan::detail::dense {

class MatrixWriter {
 public:
  using Value = loops::Value;
  using Body = FunctionRef<void(Value)>;
  using Formula = FunctionRef<Value(Value, Value)>;

  /// Working memory, of which each matrix of the batch has its own.
  class Matrix {
   public:
    Matrix(MatrixWriter& writer, Dim rows, Dim columns);

    [[nodiscard]] Value operator()(Value i, Value j) const { return writer_.out.load(at(i, j)); }
    void set(Value i, Value j, Value value) const { writer_.out.store(at(i, j), value); }
    /// Copies an operand in, from this column on.
    void load(std::size_t operand, Dim first_column = 0) const;
    /// Within column `j`. `other` is a float, which holds a row from `i` up to `end`.
    void exchange(Value i, Value other, Dim end, Value j) const;

   private:
    [[nodiscard]] loops::Address at(Value i, Value j) const;

    MatrixWriter& writer_;
    Dim rows_, columns_;
    Value buffer_;
  };

  /// A scalar that one item keeps to itself.
  class Variable {
   public:
    explicit Variable(Value initial) : cell_{initial.builder->allocate(initial.dtype(), 1)} {
      set(initial);
    }
    [[nodiscard]] Value operator*() const { return cell_.buffer.builder->load(cell_); }
    void set(Value value) const { value.builder->store(cell_, value); }
    void add_product(Value a, Value b) const { set(multiply_add(a, b, **this)); }

   private:
    loops::Address cell_;
  };

  static void write(Lowering& at, bool is_unrolled, void (*algorithm)(MatrixWriter&));

  /// Repeats some phases.
  void steps(Dim count, Body body) { range(size(0), count, body); }
  /// A phase.
  void each(Dim rows, Dim columns, FunctionRef<void(Value, Value)> body);
  void each(Dim count, Body body);
  void once(FunctionRef<void()> body);
  /// The last phase, which gives each element of the result.
  void finish(Formula element);

  /// Within an item: a serial loop, and a test of indices.
  void range(Value begin, Dim end, Body body);
  void when(Value condition, FunctionRef<void()> body) { out.branch(condition, body); }

  [[nodiscard]] Value size(Dim size) const { return out.size(size); }
  [[nodiscard]] Value number(double value) const { return out.constant(value, dtype); }

  Lowering& at;
  loops::Builder& out;
  const DType dtype;

 private:
  MatrixWriter(Lowering& lowering, bool is_unrolled);

  [[nodiscard]] Position position(Value i, Value j) const;
  [[nodiscard]] bool stages(Dim rows, Dim columns) const;
  void in_loops(Dim rows, Dim columns, FunctionRef<void(Value, Value)> body);

  bool is_unrolled_;
  Shape batch_;
  Position lane_;  // in the batch
};

}  // namespace cotan::detail::dense
