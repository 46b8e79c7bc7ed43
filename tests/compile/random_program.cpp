// A program is never stored: each run draws the same choices from the seed and applies them at
// once. Values are small whole numbers wherever they can be, so that the order of a sum changes
// nothing.
#include "compile/random_program.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace cotan::test {
namespace {

using Size = std::int64_t;

constexpr double largest_input = 3;
constexpr double largest_exact = 1 << 23;
constexpr double largest_kept = 1 << 11;  // so that a product of two is exact in f32
constexpr Size most_multiplies = 1 << 22;

struct Value {
  Array array;
  double bound = largest_input;  // of its elements, and for an inexact one, of what went into them
  bool is_exact = true;          // only these may reach an op that jumps, such as a comparison

  [[nodiscard]] Value with(Array moved) const { return {std::move(moved), bound, is_exact}; }
  [[nodiscard]] Size count() const { return array.size(); }
  [[nodiscard]] Size size(Size axis) const { return array.shape(axis); }
  [[nodiscard]] Size rank() const { return array.ndim(); }
};

bool broadcasts_to(const Shape& from, const Shape& to) {
  if (from.size() > to.size()) return false;
  for (std::size_t i = 1; i <= from.size(); ++i)
    if (from[from.size() - i] != 1 && from[from.size() - i] != to[to.size() - i]) return false;
  return true;
}

class Generator {
 public:
  /// Takes its inputs from `inputs` in order, and makes and appends those that are lacking.
  Generator(std::uint64_t seed, Arrays& inputs) : choices_(seed), data_(~seed), inputs_(inputs) {
    dtype_ = one_of({f32, f32, f32, f64, f64, f64, i32, i64, i8});
    limit_ = one_of<Size>({12, 40, 300, 3000, 3000, 20000, 150000});
    // Few sizes, so that axes often match by chance.
    const Size longest = limit_ < 100 ? 6 : limit_ < 10000 ? 14 : 19;
    constexpr Size awkward[] = {1,  2,  3,  4,  5,  7,   8,   9,   16,  17,
                                31, 33, 64, 65, 96, 129, 257, 600, 2100};
    for (Size& size : sizes_) size = one_in(60) ? 0 : awkward[below(longest)];
    if (limit_ > 10000) sizes_[0] = awkward[12 + below(7)];
    for (Step& step : favourites_) step = random_step();
  }

  std::vector<Value> run() {
    pool_.push_back(input(random_shape()));
    const Size most_steps = limit_ > 10000 ? 8 : one_in(8) ? 50 : 14;
    for (Size steps = 2 + below(most_steps); steps > 0; --steps) add_step();
    std::vector<Value> outputs{pool_.back()};
    for (Size more = below(4); more > 0; --more) outputs.push_back(pool_[below(pool_.size())]);
    return outputs;
  }

 private:
  using Step = Value (Generator::*)(const Value&);

  Size below(std::uint64_t count) { return static_cast<Size>(choices_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  template <class T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }

  // A size by which `others` elements can be multiplied within the limit.
  Size random_size(Size others) {
    const Size size = sizes_[below(std::size(sizes_))];
    return std::min(size, std::max<Size>(1, limit_ / std::max<Size>(1, others)));
  }

  Shape random_shape() {
    Shape shape;
    for (Size rank = one_of({0, 1, 2, 2, 2, 2, 3, 3, 4}); rank > 0; --rank)
      shape.push_back(random_size(shape.count()));
    return shape;
  }

  std::vector<Size> random_axes(Size rank) {
    std::vector<Size> axes;
    for (Size axis = 0; axis < rank; ++axis)
      if (one_in(2)) axes.push_back(axis);
    if (axes.empty() && rank > 0) axes.push_back(rank - 1);
    return axes;
  }

  Index random_slice(Size size) {
    if (one_in(3) || size == 0) return all;
    if (one_in(4)) return below(size);
    const Size start = below(size / 2 + 1), step = one_of({1, 1, 1, 2, 3, 5, -1, -2});
    return step > 0 ? slice(start, size - below(size / 2 + 1), step)
                    : slice(size - 1 - start, none, step);
  }

  std::vector<Index> random_slices(const Value& x) {
    std::vector<Index> indices;
    for (Size axis = 0; axis < x.rank(); ++axis) indices.push_back(random_slice(x.size(axis)));
    return indices;
  }

  Array numbers(const Shape& shape, DType dtype, Size low, Size high) {
    if (next_input_ == inputs_.size()) {
      std::vector<std::int32_t> values(shape.count());
      for (std::int32_t& value : values)
        value = static_cast<std::int32_t>(low + static_cast<Size>(data_() % (high - low + 1)));
      inputs_.push_back(array(values, shape).astype(dtype));
    }
    return inputs_[next_input_++];
  }

  Value input(const Shape& shape) {
    // Now and then, the program gets an earlier argument again.
    const auto twin = std::ranges::find(
        data_inputs_, shape, [&](std::size_t i) -> const Shape& { return inputs_[i].shape(); });
    if (one_in(3) && twin != data_inputs_.end() && next_input_ == inputs_.size())
      inputs_.push_back(inputs_[*twin]);
    data_inputs_.push_back(next_input_);
    return {numbers(shape, dtype_, -3, 3)};
  }

  // An earlier value or a new input, which broadcasts to `shape` or else has it.
  Value partner(Shape shape, bool may_broadcast = true) {
    std::vector<Value> fitting;
    for (const Value& value : pool_)
      if (may_broadcast ? broadcasts_to(value.array.shape(), shape) : value.array.shape() == shape)
        fitting.push_back(value);
    if (!fitting.empty() && !one_in(3)) return fitting[below(fitting.size())];
    if (may_broadcast && one_in(2))
      for (Dim& size : shape) size = one_in(2) ? Dim(1) : size;
    return pool_.emplace_back(input(shape));
  }

  // Positions along an axis of `size`, and the mode that they need.
  std::pair<Array, IndexOptions> random_positions(Size size, Size others) {
    const Size count = random_size(others);
    if (one_in(5)) return {arange(std::min(count, size)), {}};
    const Shape shape = one_in(5)                     ? Shape()
                        : one_in(4) && count % 2 == 0 ? Shape{2, count / 2}
                                                      : Shape{count};
    const OutOfRange mode = one_of({OutOfRange::error, OutOfRange::clip, OutOfRange::fill});
    const Size excess = mode == OutOfRange::error ? 0 : 2;
    const DType dtype = one_of({i32, i64});
    return {numbers(shape, dtype, -size - excess, size - 1 + excess), {.mode = mode}};
  }

  Step random_step() {
    return one_of<Step>({&Generator::unary,      &Generator::binary,    &Generator::binary,
                         &Generator::binary,     &Generator::smooth,    &Generator::permuted,
                         &Generator::sliced,     &Generator::reshaped,  &Generator::spread,
                         &Generator::reduced,    &Generator::reduced,   &Generator::centred,
                         &Generator::gathered,   &Generator::picked,    &Generator::updated,
                         &Generator::scattered,  &Generator::joined,    &Generator::multiplied,
                         &Generator::multiplied, &Generator::converted, &Generator::gradient});
  }

  void add_step() {
    const Step step = one_in(2) ? favourites_[below(std::size(favourites_))] : random_step();
    const Value x = one_in(3) ? pool_[below(pool_.size())] : pool_.back();
    pool_.push_back(tamed((this->*step)(x)));
  }

  [[nodiscard]] Value tamed(Value x) const {
    x.array = x.array.astype(dtype_);
    if (!is_floating(dtype_)) return {x.array};  // integers wrap alike everywhere
    if (x.bound <= largest_kept) return x;
    if (x.is_exact && (x.bound <= largest_exact || dtype_ == f64))
      return {x.array - 16 * floor(x.array * 0.0625), 16};
    return {x.array * std::exp2(-std::ceil(std::log2(x.bound / 16))), 16, false};
  }

  Value unary(const Value& x) {
    switch (below(x.is_exact ? 5 : 3)) {
      case 0: return x.with(-x.array);
      case 1: return {x.array * 2 + 1, 2 * x.bound + 1, x.is_exact};
      case 2: return {x.array * x.array, x.bound * x.bound, x.is_exact};
      case 3: return x.with(abs(x.array));
      default: return x.with(maximum(x.array, 0));
    }
  }

  Value binary(const Value& x) {
    const Value y = partner(x.array.shape());
    const bool is_exact = x.is_exact && y.is_exact;
    switch (below(is_exact ? 5 : 3)) {
      case 0: return {x.array + y.array, x.bound + y.bound, is_exact};
      case 1: return {y.array - x.array, x.bound + y.bound, is_exact};
      case 2: return {x.array * y.array, x.bound * y.bound, is_exact};
      case 3: return {minimum(x.array, y.array), std::max(x.bound, y.bound)};
      default: return {where(x.array > y.array, -y.array, x.array), std::max(x.bound, y.bound)};
    }
  }

  Value smooth(const Value& x) {
    if (!is_floating(dtype_)) return binary(x);
    const Array result = x.rank() > 0 && x.count() > 0 && one_in(2)
                             ? softmax(x.array, random_axes(x.rank()))
                         : one_in(2) ? tanh(x.array)
                                     : sin(x.array);
    return {result, x.is_exact ? 1 : x.bound + 1, false};
  }

  Value permuted(const Value& x) {
    if (one_in(3)) return x.with(flip(x.array, random_axes(x.rank())));
    std::vector<Size> order;
    for (Size axis = 0; axis < x.rank(); ++axis)
      order.insert(order.begin() + below(axis + 1), axis);
    return x.with(transpose(x.array, order));
  }

  Value sliced(const Value& x) { return x.with(At(x.array, random_slices(x)).get()); }

  Value reshaped(const Value& x) {
    Shape shape;
    Size rest = x.count();
    for (int tries = 0; tries < 3 && rest > 0; ++tries) {
      const Size size = one_in(2) ? 1 + below(4) : sizes_[below(std::size(sizes_))];
      if (size == 0 || rest % size != 0) continue;
      shape.push_back(size);
      rest /= size;
    }
    shape.insert(below(shape.size() + 1), rest);
    return x.with(reshape(x.array, shape));
  }

  Value spread(const Value& x) {
    if (x.rank() > 3) return reduced(x);
    const Size axis = below(x.rank() + 1);
    Shape shape = x.array.shape();
    shape.insert(axis, random_size(x.count()));
    const Value wide = x.with(broadcast_to(expand_dims(x.array, axis), shape));
    return one_in(2) ? wide : binary(wide);
  }

  Value reduced_over(const Value& x, const std::vector<Size>& axes, KeepDims keep) {
    if (!is_floating(dtype_) && one_in(6)) return {prod(x.array | 1, axes, keep)};
    double terms = 1;
    for (const Size axis : axes) terms *= static_cast<double>(x.size(axis));
    switch (below(x.is_exact && terms > 0 ? 6 : 1)) {
      case 3: return x.with(amax(x.array, axes, keep));
      case 4: return x.with(amin(x.array, axes, keep));
      case 5: return {any(x.array > 2, axes, keep), 1};
      default: return {sum(x.array, axes, keep), x.bound * std::max(terms, 1.0), x.is_exact};
    }
  }

  Value reduced(const Value& x) {
    const KeepDims keep(one_in(2));
    return reduced_over(x, random_axes(x.rank()), keep);
  }

  // The pattern of softmax and of normalisation.
  Value centred(const Value& x) {
    const Value centre =
        pool_.emplace_back(tamed(reduced_over(x, random_axes(x.rank()), keepdims)));
    return {x.array - centre.array, x.bound + centre.bound, x.is_exact && centre.is_exact};
  }

  Value gathered(const Value& x) {
    if (x.rank() == 0 || x.rank() > 4 || x.count() == 0) return spread(x);
    const Size axis = below(x.rank());
    auto [positions, options] = random_positions(x.size(axis), x.count() / x.size(axis));
    if (options.mode == OutOfRange::fill) options.fill_value = 1;
    return x.with(take(x.array, positions, axis, options));
  }

  // At positions that the program computes.
  Value picked(const Value& x) {
    if (x.rank() == 0 || x.count() == 0) return spread(x);
    const Value keys = partner(x.array.shape(), false);
    if (!keys.is_exact) return permuted(x);
    const Size axis = below(x.rank());
    const Array positions = one_in(4) && x.count() < 5000 ? argsort(keys.array, axis)
                                                          : argmax(keys.array, axis, keepdims);
    return x.with(take_along_axis(x.array, positions, axis));
  }

  Value written(const Value& x, const std::vector<Index>& indices, const IndexOptions& options,
                double repeats) {
    const At at(x.array, indices);
    const Array old = at.get({.mode = OutOfRange::clip});
    const Value values = one_in(3) ? x.with(flip(old)) : partner(old.shape());
    if (one_in(3)) pool_.push_back(x.with(old));
    return {one_in(2) ? at.set(values.array, options) : at.add(values.array, options),
            x.bound + repeats * values.bound, x.is_exact && values.is_exact};
  }

  Value updated(const Value& x) { return written(x, random_slices(x), {}, 1); }

  Value scattered(const Value& x) {
    if (x.rank() == 0 || x.count() == 0) return spread(x);
    const Size axis = below(x.rank());
    std::vector<Index> indices = random_slices(x);
    const auto [positions, options] = random_positions(x.size(axis), x.count() / x.size(axis));
    indices[axis] = positions;
    if (const Size other = below(x.rank()); other != axis)
      indices[other] = numbers(positions.shape(), i32, 0, x.size(other) - 1);
    if (one_in(4)) return x.with(At(x.array, indices).get({.mode = OutOfRange::clip}));
    return written(x, indices, options, static_cast<double>(positions.size().value()));
  }

  Value joined(const Value& x) {
    if (x.rank() == 0 || x.count() > limit_) return sliced(x);
    const Size axis = below(x.rank());
    Shape shape = x.array.shape();
    if (one_in(2) && x.count() > 0) shape[axis] = random_size(x.count() / x.size(axis));
    const Value y = partner(shape, false);
    Arrays parts{y.array, x.array};
    if (one_in(3)) parts.push_back(y.array);
    return {concatenate(parts, axis), std::max(x.bound, y.bound), x.is_exact && y.is_exact};
  }

  Value multiplied(const Value& x) {
    if (x.rank() < 2) return spread(x);
    const Array left = one_in(3) ? matrix_transpose(x.array) : x.array;
    const Size depth = left.shape(-1);
    const Size columns = std::min(random_size(x.count() / std::max<Size>(1, depth)),
                                  most_multiplies / std::max<Size>(1, x.count()));
    const bool is_transposed = one_in(2);
    Shape shape = is_transposed ? Shape{columns, depth} : Shape{depth, columns};
    if (x.rank() > 2 && one_in(2) && shape.count() * x.size(-3) <= 4 * limit_)
      shape.insert(0, x.size(-3));
    if (shape.count() > 4 * limit_) return reduced(x);
    const Value y = partner(shape, false);
    const Array right = is_transposed ? matrix_transpose(y.array) : y.array;
    const Value product{
        one_in(4) ? matmul(matrix_transpose(right), matrix_transpose(left)) : matmul(left, right),
        x.bound * y.bound * static_cast<double>(depth + 1), x.is_exact && y.is_exact};
    if (one_in(2)) return product;
    const Value shared = pool_.emplace_back(tamed(product));
    return binary(shared);
  }

  // Puts elements of other widths into the same kernels.
  Value converted(const Value& x) {
    if (!x.is_exact) return unary(x);
    const DType other = one_of({bool_, i8, i16, i32, i64, f32, f64});
    const Value narrow = x.with(x.array.astype(other));
    return one_in(2)                         ? reshaped(narrow)
           : other == bool_ || x.rank() == 0 ? sliced(narrow)
                                             : permuted(narrow);
  }

  // A gradient's size is not tracked, so it needs the digits of f64.
  Value gradient(const Value& x) {
    if (dtype_ != f64 || depth_ == 2) return binary(x);
    const std::vector<Value> outer = pool_;
    ++depth_;
    const auto loss = [&](const Arrays& traced) {
      pool_.push_back(x.with(traced[0]));
      for (Size steps = 1 + below(5); steps > 0; --steps) add_step();
      return sum(sin(pool_.back().array));
    };
    const Array slope = gradients(loss, {x.array})[0];
    --depth_;
    pool_ = outer;
    return {tanh(slope * 0.01), largest_kept, false};
  }

  std::mt19937_64 choices_, data_;
  Arrays& inputs_;
  std::size_t next_input_ = 0;
  std::vector<std::size_t> data_inputs_;  // those that are not positions
  DType dtype_;
  Size limit_;  // roughly, of the elements in one array
  Size sizes_[4];
  Step favourites_[3];  // so that some programs are, say, mostly updates
  std::vector<Value> pool_;
  int depth_ = 0;
};

}  // namespace

RandomProgram::RandomProgram(std::uint64_t seed) : seed_(seed) {
  const detail::OptionsScope scope({.engine = detail::EngineChoice::interpreter});
  for (const Value& output : Generator(seed, inputs_).run()) {
    const double rounding = output.array.dtype() == f32 ? 2e-5 : 1e-9;
    expected_.push_back({output.array, output.is_exact ? 0 : rounding * output.bound});
  }
}

Arrays RandomProgram::operator()(const Arrays& arguments) const {
  Arrays inputs = arguments, results;
  for (const Value& output : Generator(seed_, inputs).run()) results.push_back(output.array);
  return results;
}

testing::AssertionResult RandomProgram::agrees_with(const Arrays& results) const {
  for (std::size_t k = 0; k < expected_.size(); ++k) {
    const auto& [array, tolerance] = expected_[k];
    if (results[k].dtype() != array.dtype() || results[k].shape() != array.shape())
      return testing::AssertionFailure() << "result " << k << " has the wrong type";
    const std::vector actual = results[k].to_vector<double>(), expected = array.to_vector<double>();
    for (std::size_t i = 0; i < actual.size(); ++i)
      if (!(std::abs(actual[i] - expected[i]) <= tolerance))
        return testing::AssertionFailure()
               << "element " << i << " of result " << k << ", of shape " << array.shape() << ", is "
               << actual[i] << ", not " << expected[i] << " within " << tolerance;
  }
  return testing::AssertionSuccess();
}

}  // namespace cotan::test
