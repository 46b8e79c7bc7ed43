// A line along the axis is serial work. Where there are too few lines to keep the threads busy,
// each is cut into blocks: the blocks' totals come first, then the running totals of those, and
// then each block again, from the total of all before it. The cut depends on shapes alone.
#include "ops/cumulative_kernels.hpp"

#include "ops/cumulative.hpp"

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::int64_t cpu_block = 8192, least_cpu_blocks = 16, enough_cpu_lines = 8;
constexpr std::int64_t gpu_block = 32, enough_gpu_lines = 1 << 15;
// The totals are cut up in their turn. After this, a billion elements leave 30,000 serial steps.
constexpr int most_gpu_cuts = 3;
constexpr int terms_at_once = 4;  // in a whole block

class Scanner {
 public:
  Scanner(Lowering& at, std::optional<Reduction> reduction)
      : at_(at),
        out_(at.out()),
        reduction_(reduction),
        direction_(Direction::of(at.params())),
        lines_(at.result().shape),
        length_(std::exchange(lines_[direction_.axis], 1)),
        // A long f32 total would lose digits at every step.
        dtype_(is_floating(at.result().dtype) && reduction != Reduction::min &&
                       reduction != Reduction::max
                   ? f64
                   : at.result().dtype) {}

  // Products stay whole, as a block may overflow where the running product does not.
  void write_for_cpu() {
    const bool cuts = reduction_ && reduction_ != Reduction::product &&
                      known_at_most(lines_.count(), enough_cpu_lines - 1) &&
                      known_at_most(least_cpu_blocks * cpu_block - length_ * lines_.count(), 0);
    write(cpu_block, cuts ? 1 : 0);
  }

  void write_for_gpu() {
    const bool has_enough_lines = known_at_most(enough_gpu_lines - lines_.count(), 0);
    write(gpu_block, has_enough_lines || known_at_most(length_, 2 * gpu_block) ? 0 : most_gpu_cuts);
  }

 private:
  // An element, or what a block of them does to a total. Only a recurrence has factors.
  struct Term {
    Value value, factor;
  };

  // What is scanned along each line: the operand, or the totals of the blocks of another Sequence.
  struct Sequence {
    Value length;
    Dim most;               // the length, or a bound on it, as a quotient of named sizes is no Dim
    Value first_slot = {};  // exists only for totals
  };

  void write(std::int64_t block, int cuts) {
    block_ = block;
    if (cuts > 0) {
      const Dim slots = (length_.is_constant() ? length_ / (block - 1) : length_) * lines_.count();
      slots_.value = out_.allocate(dtype_, slots, Space::workspace);
      if (!reduction_) slots_.factor = out_.allocate(dtype_, slots, Space::workspace);
    }
    scan({out_.size(length_), length_}, cuts);
  }

  void scan(const Sequence& terms, int cuts) {
    if (cuts == 0 || known_at_most(terms.most, 2 * block_)) return scan_whole_lines(terms);
    // Nothing comes after the last block, so its total is not needed.
    const bool is_known = terms.most.is_constant();
    const Sequence totals{
        (terms.length - 1) / block_, is_known ? (terms.most - 1) / block_ : terms.most,
        terms.first_slot.exists() ? terms.first_slot + terms.length : out_.size(0)};
    for_each_block(totals.length, totals.most, [&](const Position& line, Value block) {
      const Term total = total_of(terms, line, affine(block) * block_);
      const Affine slot = slot_of(totals, line, affine(block));
      out_.store({slots_.value, slot}, total.value);
      if (!reduction_) out_.store({slots_.factor, slot}, total.factor);
    });
    scan(totals, cuts - 1);
    for_each_block(
        totals.length + 1, is_known ? totals.most + 1 : terms.most,
        [&](const Position& line, Value block) { scan_block(terms, totals, line, block); });
  }

  void scan_whole_lines(const Sequence& terms) {
    at_.for_each(LoopKind::parallel, lines_, [&](const Position& line) {
      const Address total = variable(identity());
      if (out_.function().as_dim(terms.length.id))  // so that a tiny one is unrolled
        at_.for_each(LoopKind::serial, {terms.most},
                     [&](const Position& i) { advance(total, terms, line, i[0]); });
      else
        out_.loop(LoopKind::serial, out_.size(0), terms.length, 1,
                  [&](Value i) { advance(total, terms, line, affine(i)); });
    });
  }

  void scan_block(const Sequence& terms, const Sequence& totals, const Position& line,
                  Value block) {
    const Address total = variable(identity());
    out_.branch(block > 0,
                [&] { out_.store(total, read(totals, line, affine(block) + Affine{-1}).value); });
    const Value start = block * block_, is_whole = start + block_ <= terms.length;
    out_.branch(is_whole, [&] {
      out_.loop(LoopKind::serial, block_ / terms_at_once, [&](Value step) {
        advance(total, terms, line, affine(start + step * terms_at_once), terms_at_once);
      });
    });
    out_.branch(!is_whole, [&] {
      out_.loop(LoopKind::serial, start, terms.length, 1,
                [&](Value i) { advance(total, terms, line, affine(i)); });
    });
  }

  Term total_of(const Sequence& terms, const Position& line, const Affine& start) {
    const Address total = variable(identity());
    if (reduction_) {
      out_.loop(LoopKind::parallel, block_, [&](Value i) {
        out_.accumulate(*reduction_, total, read(terms, line, start + affine(i)).value);
      });
      return {out_.load(total), {}};
    }
    const Address factor = variable(out_.constant(1, dtype_));
    out_.loop(LoopKind::serial, block_, [&](Value i) {
      const Term both =
          joined({out_.load(total), out_.load(factor)}, read(terms, line, start + affine(i)));
      out_.store(total, both.value);
      out_.store(factor, both.factor);
    });
    return {out_.load(total), out_.load(factor)};
  }

  void for_each_block(Value count, Dim most, FunctionRef<void(const Position&, Value)> body) {
    at_.for_each(LoopKind::parallel, {most}, [&](const Position& position) {
      const Value block = out_.value_of(position[0]);
      at_.for_each(LoopKind::parallel, lines_, [&](const Position& line) {
        out_.branch(most.is_constant() ? out_.constant(true, bool_) : block < count,
                    [&] { body(line, block); });
      });
    });
  }

  // Takes in `count` terms, and writes the totals in their places. The terms are joined among
  // themselves first, so the next step waits for only one operation.
  void advance(const Address& total, const Sequence& terms, const Position& line, Affine i,
               int count = 1) {
    const Value before = out_.load(total);
    Term since;
    for (int taken = 0; taken < count; ++taken, i.offset += 1) {
      since = taken == 0 ? read(terms, line, i) : joined(since, read(terms, line, i));
      const Value next = after(before, since);
      if (terms.first_slot.exists())
        out_.store({slots_.value, slot_of(terms, line, i)}, next);
      else
        at_.write(position_of(line, i), convert(next, at_.result().dtype));
    }
    out_.store(total, after(before, since));
  }

  [[nodiscard]] Term joined(const Term& first, const Term& second) const {
    return {after(first.value, second),
            reduction_ ? Value{} : apply(Op::scale, {first.factor, second.factor})};
  }

  [[nodiscard]] Value after(Value total, const Term& term) const {
    return reduction_ ? combine(*reduction_, total, term.value)
                      : apply(Op::scale, {total, term.factor}) + term.value;
  }

  // Adding to -0 keeps the sign of either zero.
  Value identity() {
    const Reduction reduction = reduction_.value_or(Reduction::sum);
    return out_.constant(reduction == Reduction::sum ? -0.0 : identity_of(reduction, dtype_),
                         dtype_);
  }

  Address variable(Value initial) {
    const Address address{out_.allocate(dtype_, 1)};
    out_.store(address, initial);
    return address;
  }

  Term read(const Sequence& terms, const Position& line, const Affine& i) {
    const auto part = [&](std::size_t operand, Value slots) {
      return terms.first_slot.exists() ? out_.load({slots, slot_of(terms, line, i)})
                                       : convert(at_.read(operand, position_of(line, i)), dtype_);
    };
    return {part(0, slots_.value), reduction_ ? Value{} : part(1, slots_.factor)};
  }

  [[nodiscard]] Position position_of(Position line, const Affine& i) const {
    line[direction_.axis] = direction_.is_reverse ? i * -1 + Affine{length_ - 1} : i;
    return line;
  }

  [[nodiscard]] Affine slot_of(const Sequence& totals, const Position& line,
                               const Affine& i) const {
    return (affine(totals.first_slot) + i) * lines_.count() + flat_index(line, lines_);
  }

  Lowering& at_;
  Builder& out_;
  std::optional<Reduction> reduction_;
  Direction direction_;
  Shape lines_;  // the shape, with 1 along the axis
  Dim length_;
  DType dtype_;  // of a total
  std::int64_t block_ = 0;
  Term slots_;  // buffers for the totals of every cut
};

}  // namespace

LoweringRule running_total_rule(std::optional<Reduction> reduction) {
  // Computed on the spot, an operand would get no vector lanes, and in blocks be computed twice.
  return {.needs_dense_operand = [](const Shape&, const Shape&) { return true; },
          .kernel = [=](Lowering& at) { Scanner(at, reduction).write_for_cpu(); },
          .gpu_kernel = [=](Lowering& at) { Scanner(at, reduction).write_for_gpu(); }};
}

}  // namespace cotan::detail
