#include "export/forms.hpp"

#include "core/scalar.hpp"
#include "ops/selection.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

// One node of a file. Its rules may read only what they have counted.
struct Use {
  const OperandSpecs& in;
  const Params& params;

  [[nodiscard]] bool has(std::size_t operands, std::size_t ints, std::size_t dims,
                         std::size_t regions = 0) const {
    return in.size() == operands && params.ints.size() == ints && params.dims.size() == dims &&
           params.regions.size() == regions;
  }
  [[nodiscard]] std::size_t rank(std::size_t operand = 0) const {
    return in[operand]->shape.size();
  }
  [[nodiscard]] bool is_below(std::size_t param, std::size_t limit) const {
    return static_cast<std::uint64_t>(params.ints[param]) < limit;
  }
  [[nodiscard]] bool is_dtype(std::size_t param) const {
    return is_below(param, static_cast<std::size_t>(tape_dtype) + 1);
  }
  [[nodiscard]] std::size_t ints() const { return params.ints.size(); }
  [[nodiscard]] std::size_t dims() const { return params.dims.size(); }
};

template <std::size_t Operands, std::size_t Ints = 0, std::size_t Dims = 0>
bool counted(const Use& use) {
  return use.has(Operands, Ints, Dims);
}

bool has_axes(const Use& use) {
  if (!use.has(1, use.ints(), 0) || use.ints() > use.rank()) return false;
  for (std::size_t i = 0; i < use.ints(); ++i)
    if (!use.is_below(i, use.rank()) || std::ranges::count(use.params.ints, use.params.ints[i]) > 1)
      return false;
  return true;
}

template <std::size_t Operands>
bool runs_along_an_axis(const Use& use) {
  return use.has(Operands, 2, 0) && use.is_below(0, use.rank());
}

bool joins(const Use& use) {
  return !use.in.empty() && use.has(use.in.size(), 1, 0) && use.is_below(0, use.rank()) &&
         std::ranges::all_of(use.in, [&](const Spec* x) { return x->shape.size() == use.rank(); });
}

// The index arrays are the operands from `First` on.
template <std::size_t First>
bool selects(const Use& use) {
  if (use.in.size() < First || !use.has(use.in.size(), 3 + use.rank(), 3 * use.rank()))
    return false;
  using enum Selection::Axis::Kind;
  const auto axes_of_kind = [&](Selection::Axis::Kind kind) -> std::size_t {
    return std::ranges::count(std::span(use.params.ints).subspan(3), static_cast<int>(kind));
  };
  return use.is_below(0, static_cast<std::size_t>(Combine::max) + 1) &&
         (use.in.size() == First || use.is_below(1, axes_of_kind(window) + 1)) &&
         axes_of_kind(indexed) == use.in.size() - First &&
         axes_of_kind(window) + axes_of_kind(point) + axes_of_kind(indexed) == use.rank();
}

bool are_matrices(const Use& use) {
  Shape batch;
  for (const Spec* operand : use.in) {
    Shape own = operand->shape;
    if (own.size() < 2) return false;
    own.resize(own.size() - 2);
    const std::optional<Shape> common = try_broadcast(batch, own);
    if (!common) return false;
    batch = *common;
  }
  return true;
}

template <std::size_t Operands, std::size_t Ints = 0, std::size_t Dims = 0>
bool takes_matrices(const Use& use) {
  return use.has(Operands, Ints, Dims) && are_matrices(use);
}

bool solves(const Use& use) {
  if (!use.has(2, 1, 0) && !use.has(4, 1, 0)) return false;
  return are_matrices({{use.in[0], use.in[1]}, use.params});
}

bool convolves(const Use& use) {
  const std::size_t slides = use.ints() / 4;
  return use.has(2, 4 * slides, 2 * slides) && use.rank(0) == slides + 3 &&
         use.rank(1) == slides + 3;
}

// Each slide has this many sizes among the params, and this many axes in the operand.
template <std::size_t Dims, std::size_t Axes>
bool slides(const Use& use) {
  const std::size_t count = use.ints() / 4;
  return use.has(1, 4 * count + 1, Dims * count) && Axes * count <= use.rank() &&
         use.is_below(4 * count, use.rank() - Axes * count + 1);
}

bool takes(const Graph& region, std::span<const Spec* const> operands) {
  return std::ranges::equal(region.inputs, operands, [&](ValueId input, const Spec* operand) {
    return region.spec(input) == *operand;
  });
}

// The regions take the operands from `First` on.
template <std::size_t First>
bool chooses(const Use& use) {
  const std::vector<Region>& regions = use.params.regions;
  return use.in.size() >= First && use.has(use.in.size(), 0, 0, First == 0 ? 1 : regions.size()) &&
         !regions.empty() && std::ranges::all_of(regions, [&](const Region& region) {
           return takes(*region, std::span(use.in).subspan(First)) &&
                  specs_at(*region, region->outputs) == specs_at(*regions[0], regions[0]->outputs);
         });
}

bool repeats(const Use& use) {
  if (!use.has(use.in.size(), 4, use.dims(), 1) || use.dims() > 1) return false;
  const Graph& body = *use.params.regions[0];
  const auto carries = static_cast<std::size_t>(use.params.ints[2]);
  if (body.inputs.size() != use.in.size() || carries >= use.in.size() ||
      carries > body.outputs.size() || !use.is_below(3, use.in.size() - carries))
    return false;
  return specs_at(body, std::span(body.inputs).subspan(1, carries)) ==
         specs_at(body, std::span(body.outputs).first(carries));
}

struct Form {
  std::string_view names;  // with a space on both sides of each
  bool (*holds)(const Use&);
};

// Any other primitive has one operand and no params.
constexpr Form forms[] = {
    {" add subtract multiply scale divide floor_divide mod fmod copysign maximum minimum hypot "
     "atan2 pow integer_pow logaddexp equal not_equal less less_equal bitwise_and bitwise_or "
     "bitwise_xor left_shift right_shift threefry_2x32 betaln digamma_rise xlogy xlog1py "
     "log_gamma_density draw_poisson add_tapes logabsdet pinv ",
     counted<2>},
    {" where log_beta_density draw_binomial ", counted<3>},
    {" small_power polygamma bessel_moment ", counted<1, 1>},
    {" draw_gamma required ", counted<2, 1>},
    {" gammainc ", counted<2, 2>},
    {" betainc ", counted<3, 2>},
    {" size ", counted<0, 0, 1>},
    {" checked_index ", counted<1, 2, 1>},
    {" checked_branch ", counted<1, 0, 1>},
    {" transfer ", counted<1, 4>},
    {" literal ", [](const Use& use) { return use.has(0, 3, 0) && use.is_dtype(0); }},
    {" iota ", [](const Use& use) { return use.has(0, 1, 1) && use.is_dtype(0); }},
    {" convert narrow bitcast ",
     [](const Use& use) { return use.has(1, 2, 0) && use.is_dtype(0); }},
    {" reshape broadcast ", [](const Use& use) { return use.has(1, 0, use.dims()); }},
    {" transpose ", [](const Use& use) { return has_axes(use) && use.ints() == use.rank(); }},
    {" concatenate ", joins},
    {" slice gather ", selects<1>},
    {" update ", selects<2>},
    {" sum prod min max softmax log_softmax logsumexp ", has_axes},
    {" arg_extreme ",
     [](const Use& use) {
       return use.has(1, 3, 0) && use.is_below(0, use.rank()) && use.is_dtype(2);
     }},
    {" cumsum cumprod cummin cummax ", runs_along_an_axis<1>},
    {" recurrence ", runs_along_an_axis<2>},
    {" sort ", [](const Use& use) { return use.has(1, 1, 0) && use.rank() > 0; }},
    {" argsort ",
     [](const Use& use) { return use.has(1, 2, 1) && use.rank() > 0 && use.is_dtype(1); }},
    {" row_order ", [](const Use& use) { return use.has(1, 1, 1) && use.rank() > 0; }},
    {" cholesky det cofactors ", takes_matrices<1>},
    {" product ", takes_matrices<2, 2>},
    {" solve_triangular ", takes_matrices<2, 3>},
    {" solve ", solves},
    {" lu ", takes_matrices<1, 0, 1>},
    {" qr ", takes_matrices<1, 0, 2>},
    {" eigh ", takes_matrices<1, 1>},
    {" svd ",
     [](const Use& use) { return takes_matrices<1>(use) || takes_matrices<1, 0, 1>(use); }},
    {" convolution kernel_gradient ", convolves},
    {" windows ", slides<2, 1>},
    {" fold ", slides<3, 2>},
    {" call call_without_rule checkpoint ", chooses<0>},
    {" branch ", chooses<1>},
    {" loop ", repeats},
    {" print failed_check ", [](const Use& use) { return use.has(use.in.size(), 0, 0); }},
};

}  // namespace

bool is_well_formed(const Primitive& primitive, const OperandSpecs& operands,
                    const Params& params) {
  static const auto* const rules = [] {
    auto table = std::make_unique<std::unordered_map<const Primitive*, bool (*)(const Use&)>>();
    for (const Primitive* known : Savable::all()) {
      const std::string word = fmt::format(" {} ", known->name);
      const auto* form = std::ranges::find_if(
          forms, [&](const Form& each) { return each.names.find(word) != word.npos; });
      table->emplace(known, form != std::end(forms) ? form->holds : counted<1>);
    }
    return table.release();
  }();
  return rules->at(&primitive)({operands, params});
}

}  // namespace cotan::detail
