// The generator knows no rules of types. It proposes a step, records it in a trace, and keeps it
// unless cotan refuses.
#include "fuzz/program.hpp"
#include "graph/trace.hpp"

#include <algorithm>
#include <random>
#include <set>

namespace cotan::test::fuzz {
namespace {

using Size = std::int64_t;

constexpr Size awkward_sizes[] = {1,  2,  3,  4,  5,  7,   8,   9,   16,  17,
                                  31, 33, 64, 65, 96, 129, 257, 600, 2100};
constexpr DType any_dtype[] = {bool_, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64};
constexpr Size most_repeats = 40, most_multiplies = 1 << 20, largest_factorised = 33;
constexpr int deepest = 3;

struct Unfit {};  // a step that cannot be had from its first operand

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed) {
    dtype_ = one_in(6) ? pick(any_dtype) : one_of({f32, f32, f32, f64, f64, f64, f64, i32});
    mixes_dtypes_ = one_in(4);
    has_extremes_ = one_in(10);
    program_.has_wide_defaults = dtype_ == f64 || one_in(4);
    limit_ = one_in(12) ? one_of<Size>({20000, 20000, 150000})
                        : one_of<Size>({12, 40, 40, 300, 300, 2000});
    // Few sizes, so that axes often match by chance.
    const Size longest = limit_ < 100 ? 6 : limit_ < 10000 ? 14 : std::ssize(awkward_sizes);
    for (Size& size : sizes_) size = one_in(60) ? 0 : awkward_sizes[below(longest)];
    if (limit_ > 10000) sizes_[0] = awkward_sizes[12 + below(7)];
    for (const Family*& family : favourites_) family = &weighted_family();
  }

  Program generate() {
    const DefaultDtypes defaults(program_.has_wide_defaults ? f64 : f32,
                                 program_.has_wide_defaults ? i64 : i32);
    Scope scope{{}, {input(random_shape())}};
    add_steps(scope, 2 + below(limit_ > 10000 ? 5 : one_in(10) ? 24 : 9));
    program_.main.steps = std::move(scope.block.steps);
    program_.main.outputs = unused_results(program_.main, 3);
    if (program_.main.outputs.empty() || one_in(3))
      program_.main.outputs.push_back(pick(scope.pool));
    program_.id_count = values_.size();
    return std::move(program_);
  }

 private:
  struct Scope {
    Block block;
    std::vector<Id> pool;  // what may be read, with the newest last
    int depth = 0;
    Size repeats = 1;  // how often the block runs
  };

  Size below(std::uint64_t count) { return static_cast<Size>(random_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  template <class List>
  std::ranges::range_value_t<List> pick(const List& list) {
    return std::data(list)[below(std::size(list))];
  }
  template <class T>
  T one_of(std::initializer_list<T> options) {
    return pick(options);
  }

  const Family& weighted_family() {
    while (true)
      if (const Family& family = families()[below(families().size())]; below(24) < family.weight)
        return family;
  }

  Id define(const Array& value) {
    values_.push_back(value);
    return values_.size() - 1;
  }
  Id placeholder(const Shape& shape, DType dtype) {
    return define(trace_.add_input(Spec{dtype, shape}));
  }
  Shape shape_of(Id id) const { return values_[id].shape(); }
  DType dtype_of(Id id) const { return values_[id].dtype(); }

  // Inputs.

  // A size by which `others` elements can be multiplied within the limit.
  Size random_size(Size others) {
    return std::min(pick(sizes_), std::max<Size>(1, limit_ / std::max<Size>(1, others)));
  }

  Shape random_shape() {
    Shape shape;
    for (Size rank = one_of({0, 1, 1, 2, 2, 2, 2, 3, 3, 4}); rank > 0; --rank)
      shape.push_back(random_size(shape.count()));
    return shape;
  }

  template <class Draw>
  Id input_of(const Shape& shape, DType dtype, Draw draw) {
    std::vector<decltype(draw())> numbers(shape.count());
    std::ranges::generate(numbers, draw);
    return input_holding(detail::stored(array(numbers, shape).astype(dtype)));
  }

  Id input_holding(const Array& data) {
    program_.inputs.push_back(data);
    return program_.main.inputs.emplace_back(placeholder(data.shape(), data.dtype()));
  }

  Id input(const Shape& shape, std::optional<DType> wanted = {}) {
    const DType dtype = wanted ? *wanted : mixes_dtypes_ && one_in(2) ? pick(any_dtype) : dtype_;
    for (const Array& earlier : program_.inputs)
      if (earlier.shape() == shape && earlier.dtype() == dtype && one_in(4))
        return input_holding(Array(earlier));
    const auto is_extreme = [&] { return has_extremes_ && one_in(8); };
    if (!is_floating(dtype))
      return input_of(shape, dtype, [&] {
        return is_extreme() ? one_of<Size>({INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX, -128, 255})
               : dtype == bool_ ? below(2)
                                : below(9) - (is_signed_integer(dtype) ? 4 : 0);
      });
    const bool has_ties = one_in(4);
    return input_of(shape, dtype, [&] {
      return is_extreme() ? one_of({0.0, -0.0, inf, -inf, nan, 1e30, -1e-30})
             : has_ties   ? static_cast<double>(below(9) - 4) / 2
                          : static_cast<double>(random_() >> 11) * 0x1p-51 - 2;
    });
  }

  Id positions(Size size, Size excess, Size others) {
    if (size == 0) throw Unfit();
    const Size count = random_size(others);
    const Shape shape = one_in(6)                     ? Shape()
                        : one_in(4) && count % 2 == 0 ? Shape{2, count / 2}
                                                      : Shape{count};
    return input_of(shape, one_of({i32, i64}),
                    [&] { return below(2 * (size + excess)) - size - excess; });
  }

  // Operands.

  // Mostly the newest, and of the program's own dtype.
  Id some_value(const Scope& scope) {
    Id id = one_in(3) ? pick(scope.pool) : scope.pool.back();
    for (int tries = 0; tries < 2 && dtype_of(id) != dtype_ && !one_in(3); ++tries)
      id = pick(scope.pool);
    return id;
  }

  template <class Fits>
  std::optional<Id> find(const Scope& scope, Fits fits) {
    std::vector<Id> found;
    std::ranges::copy_if(scope.pool, std::back_inserter(found), fits);
    return found.empty() || one_in(4) ? std::nullopt : std::optional(pick(found));
  }

  Id with_shape(const Scope& scope, const Shape& shape) {
    const auto known = find(scope, [&](Id id) { return shape_of(id) == shape; });
    return known ? *known : input(shape);
  }

  Id partner(const Scope& scope, Shape shape) {
    const auto broadcasts = [&](Id id) {
      return detail::try_broadcast(shape_of(id), shape) == shape;
    };
    if (const auto known = find(scope, broadcasts)) return *known;
    for (Dim& size : shape) size = one_in(3) ? Dim(1) : size;
    while (!shape.empty() && one_in(4)) shape.erase(0);
    return input(shape);
  }

  Id adapted(Scope& scope, const Operation& operation, Id a, Id any = 0, DType type = f32) {
    Step step{&operation, {{&roles[0], a}}};
    step.settings.type = type;
    if (operation.names("any")) step.operands[&*std::ranges::find(roles, "any", &Role::name)] = any;
    return append(scope, std::move(step), run(step, values_))[0];
  }

  Id operand(Scope& scope, std::string_view role, Id a, const Settings& settings) {
    Shape shape = shape_of(a);
    const Size count = shape.count(), rank = std::ssize(shape);
    if (role == "a") return a;
    if (role == "b" || role == "c") return partner(scope, shape);
    if (role == "twin") return with_shape(scope, shape);
    if (role == "any") return one_in(2) ? pick(scope.pool) : input({random_size(count)});
    if (role == "part") return partner(scope, At(values_[a], settings.slices).get().shape());
    if (role == "index") {
      const auto known =
          find(scope, [&](Id id) { return dtype_of(id) == i32 && shape_of(id).empty(); });
      return known       ? *known
             : one_in(3) ? input({}, i32)
                         : adapted(scope, adapters().as_index, pick(scope.pool));
    }
    if (rank == 0) throw Unfit();
    if (role == "ids" || role == "wild") {
      const Size size = shape[settings.axis];
      return positions(size, role == "wild" ? 2 : 0, count / std::max<Size>(size, 1));
    }
    if (role == "right") {
      const Size depth = shape.back(), rows = count / std::max<Size>(depth, 1);
      return with_shape(scope, {depth, std::min(random_size(std::max(rows, depth)),
                                                most_multiplies / std::max<Size>(count, 1))});
    }
    if (role == "taps") {
      if (rank < 3) throw Unfit();
      Shape taps{std::min<Size>(random_size(count / std::max<Size>(shape[1], 1)), 17), shape[1]};
      for (Size axis = 2; axis < rank; ++axis) taps.push_back(1 + below(3));
      return with_shape(scope, taps);
    }
    if (rank < 2 || shape[rank - 2] > largest_factorised || count * scope.repeats > 2000)
      throw Unfit();
    return adapted(scope, adapters().as_spd, a);
  }

  void choose_settings(Step& step, const Shape& shape) {
    Settings& settings = step.settings;
    const Size rank = std::ssize(shape);
    settings.axis = one_in(3) ? std::max<Size>(rank - 1, 0) : below(std::max<Size>(rank, 1));
    settings.other = below(std::max<Size>(rank, 1));
    std::string cuts;
    for (Size axis = 0; axis < rank; ++axis) {
      if (axis == settings.axis || one_in(3)) settings.axes.push_back(axis);
      settings.order.insert(settings.order.begin() + below(axis + 1), axis);
      const Size half = shape[axis] / 2, start = below(half + 1), stop = -1 - below(half + 1);
      const Size stride = one_of({1, 1, 1, 1, 2, 3, 5, -1, -2}), kind = below(6);
      const auto add = [&](Index index, const std::string& text) {
        settings.slices.push_back(std::move(index));
        cuts += (axis == 0 ? "" : ", ") + text;
      };
      if (kind < 2 || half == 0)
        add(all, "all");
      else if (kind == 2)
        add(stop, std::to_string(stop));
      else if (kind == 3 && stride > 0)
        add(slice(start / 2, stop, stride),
            fmt::format("slice({}, {}, {})", start / 2, stop, stride));
      else
        add(slice(start, none, stride), fmt::format("slice({}, none, {})", start, stride));
    }
    step.slices_text = fmt::format("std::vector<Index>{{{}}}", cuts);
    settings.few = 1 + static_cast<int>(below(3));
    settings.flag = one_in(2);
    settings.number = one_of({0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 0.5, 0.5, 0.3, -1.7});
    settings.type = mixes_dtypes_ ? pick(any_dtype) : dtype_;
  }

  // Steps.

  std::vector<Id> append(Scope& scope, Step&& step, const Arrays& results) {
    for (const Array& result : results)
      step.results.push_back(scope.pool.emplace_back(define(result)));
    return scope.block.steps.emplace_back(std::move(step)).results;
  }

  void add_steps(Scope& scope, Size count) {
    for (int tries = 0; count > 0 && tries < 100; ++tries) {
      const Family& family = one_in(3) ? *pick(favourites_) : weighted_family();
      const std::size_t inputs_before = program_.inputs.size(), pool_before = scope.pool.size(),
                        steps_before = scope.block.steps.size();
      if (try_step(scope, family.operations[below(family.operations.size())])) {
        --count;
        continue;
      }
      program_.inputs.resize(inputs_before);
      program_.main.inputs.resize(inputs_before);
      scope.pool.resize(pool_before);
      scope.block.steps.resize(steps_before);
    }
  }

  bool try_step(Scope& scope, const Operation& operation) {
    Step step{&operation};
    Arrays results;
    try {
      const Id a = some_value(scope);
      choose_settings(step, shape_of(a));
      for (const Role& role : roles)
        if (operation.names(role.name))
          step.operands[&role] = operand(scope, role.name, a, step.settings);
      if (operation.form != Form::none) add_regions(scope, step, a);
      results = run(step, values_);
    } catch (const Unfit&) {
      return false;
    } catch (const Error& error) {
      // Every transform takes every body, so such a step stays, to fail when the program runs.
      const bool is_internal =
          std::string_view(error.what()).find("internal error") != std::string_view::npos;
      if (step.regions.empty() && !is_internal) return false;
      results = {values_[scope.pool.back()]};
    }
    const auto is_unfit = [&](const Array& x) {
      return x.size() > 2 * limit_ || x.ndim() > 5 || detail::is_weak_scalar(x);
    };
    if (std::ranges::any_of(results, is_unfit)) return false;
    append(scope, std::move(step), results);
    return true;
  }

  void add_regions(const Scope& scope, Step& step, Id a) {
    const Form form = step.operation->form;
    const Shape shape = shape_of(a);
    const bool stacks = form == Form::scan || form == Form::lanes;
    const std::size_t axis = form == Form::lanes ? step.settings.axis : 0;
    if (scope.depth == deepest || (stacks && shape.empty())) throw Unfit();
    const Size repeats = scope.repeats * (stacks               ? std::max<Size>(shape[axis], 1)
                                          : form == Form::loop ? 3
                                                               : 1);
    if (repeats > most_repeats * (scope.depth == 0 ? 2 : 1)) throw Unfit();
    // NaN and the infinities have no derivatives to agree on.
    if (form == Form::derivative && (has_extremes_ || !is_floating(dtype_of(a)))) throw Unfit();

    step.carries = {form == Form::scan ? some_value(scope) : a};
    for (Size more = below(3); more > 0; --more) {
      const Id next = pick(scope.pool);
      if (form == Form::lanes ? shape_of(next).size() > axis && shape_of(next)[axis] == shape[axis]
                              : form != Form::derivative || is_floating(dtype_of(next)))
        step.carries.push_back(next);
    }
    std::vector<Block> regions;
    for (int count = form == Form::branch ? 2 : 1; count > 0; --count)
      regions.push_back(region(scope, step, a, axis, repeats));
    step.regions = std::move(regions);
  }

  Block region(const Scope& outer, const Step& step, Id a, std::size_t axis, Size repeats) {
    const Form form = step.operation->form;
    Scope scope{{}, {}, outer.depth + 1, repeats};
    for (const Id id : outer.pool)
      if (one_in(3) && shape_of(id).count() * repeats <= 4 * limit_) scope.pool.push_back(id);
    const auto take = [&](Id whole, bool is_sliced) {
      Shape shape = shape_of(whole);
      if (is_sliced) shape.erase(axis);
      scope.block.inputs.push_back(placeholder(shape, dtype_of(whole)));
    };
    for (const Id carry : step.carries) take(carry, form == Form::lanes);
    if (form == Form::scan) take(a, true);
    if (form == Form::loop) scope.block.inputs.push_back(placeholder({}, i32));
    scope.pool.insert(scope.pool.end(), scope.block.inputs.rbegin(), scope.block.inputs.rend());

    add_steps(scope, 1 + below(4));
    const Id last = scope.pool.back();
    std::vector<Id> outputs{last};
    if (form == Form::lanes || form == Form::call) {
      if (one_in(2)) outputs.push_back(pick(scope.pool));
    } else if (form != Form::derivative) {
      outputs.clear();
      for (std::size_t i = 0; i < step.carries.size(); ++i)
        outputs.push_back(
            next_carry(scope, scope.block.inputs[i], i == 0 ? last : pick(scope.pool)));
      if (form == Form::scan) outputs.push_back(one_in(2) ? last : pick(scope.pool));
    }
    scope.block.outputs = outputs;
    return std::move(scope.block);
  }

  // A value of the type of `carry`, which most often depends on `source`.
  Id next_carry(Scope& scope, Id carry, Id source) {
    const auto has_its_shape = [&](Id id) { return shape_of(id) == shape_of(carry); };
    if (!has_its_shape(source)) {
      const Id base = find(scope, has_its_shape).value_or(carry);
      source = one_in(3) ? base : adapted(scope, adapters().folded_into, base, source);
    }
    return dtype_of(source) == dtype_of(carry)
               ? source
               : adapted(scope, adapters().converted, source, 0, dtype_of(carry));
  }

  static std::vector<Id> unused_results(const Block& block, std::size_t most) {
    std::set<Id> used;
    for_each_step(block, [&](const Step& step) {
      for (const auto& [role, id] : step.operands) used.insert(id);
      used.insert(step.carries.begin(), step.carries.end());
    });
    std::vector<Id> unused;
    for (auto step = block.steps.rbegin(); step != block.steps.rend(); ++step)
      for (const Id id : step->results)
        if (!used.contains(id) && unused.size() < most) unused.push_back(id);
    return unused;
  }

  std::mt19937_64 random_;
  detail::Trace trace_{detail::Trace::Mode::staging};
  Program program_;
  Arrays values_;  // by number, as they were recorded
  DType dtype_;
  bool mixes_dtypes_, has_extremes_;
  Size limit_;  // roughly, of the elements in one array
  Size sizes_[4];
  const Family* favourites_[2];  // so that some programs are, say, mostly updates
};

}  // namespace

Program generate(std::uint64_t seed) {
  const detail::OptionsScope interpreted({detail::EngineChoice::interpreter});
  return Generator(seed).generate();
}

}  // namespace cotan::test::fuzz
