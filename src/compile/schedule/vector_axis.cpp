#include "compile/schedule/vector_axis.hpp"

#include "compile/schedule/interleaving.hpp"
#include "compile/work.hpp"

#include <algorithm>
#include <cmath>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::int64_t assumed_trips = 256;
constexpr int most_lanes = 64;
constexpr double scalar_math_cost = 50;  // a call to libm
constexpr double lane_reduction_cost = 8;
constexpr std::int64_t most_widened_bytes = 32 << 10;

// What a loop's body holds, as far as it bears on vectors.
struct Survey {
  bool can_vectorize = true;
  bool has_loops = false, has_math = false;
  std::size_t float_bytes = 0, accessed_bytes = 1;
  int accumulators = 0;  // that every lane adds into
  std::int64_t local_bytes = 0;
};

class Chooser {
 public:
  Chooser(const Function& kernel, const Target& target)
      : widths(kernel), kernel_(kernel), target_(target) {}

  // The least cost of a block, with its loops' widths set to match.
  double choose_in(BlockId block) {
    double cost = 0;
    for (const Id id : kernel_[block].instrs) {
      const Instr& instr = kernel_[id];
      if (instr.op == Op::loop)
        cost += choose_for(id, instr);
      else if (instr.has_body())
        cost += choose_in(instr.body);
      else
        cost += instr.op == Op::math ? scalar_math_cost : weight_of(instr);
    }
    return cost;
  }

  ValueTable<VectorWidth> widths;

 private:
  [[nodiscard]] double trips_of(const Instr& loop) const {
    return static_cast<double>(
        estimate(most_trips(kernel_, loop).value_or(assumed_trips), assumed_trips));
  }

  double choose_for(Id id, const Instr& loop) {
    const double trips = trips_of(loop), as_scalar = trips * (1 + choose_in(loop.body));
    const std::optional<Dim> begin = kernel_.as_dim(loop.operands[0]);
    if (loop.loop_kind() != LoopKind::parallel || !begin || *begin != 0) return as_scalar;

    const ValueTable<bool> inside = defined_in(kernel_, loop.body);
    const Survey survey = survey_of(loop, inside);
    const int lanes =
        target_.vector_bytes() /
        static_cast<int>(survey.float_bytes > 0 ? survey.float_bytes : survey.accessed_bytes);
    if (!survey.can_vectorize || survey.local_bytes * lanes > most_widened_bytes) return as_scalar;
    const double step = 1 + vector_cost(loop.body, kernel_.counter_of(loop), inside,
                                        std::min<double>(lanes, trips));
    const double as_vector =
        std::ceil(trips / lanes) * step + survey.accumulators * lane_reduction_cost;
    // An outer loop must win clearly, as the inner ones then stride through memory. Maths always
    // takes lanes in the end, so that equal elements of one array get equal results.
    const bool wins =
        survey.has_loops ? 1.25 * as_vector < as_scalar : survey.has_math || as_vector < as_scalar;
    if (!wins) return as_scalar;

    kernel_.walk(loop.body, [&](Id inner, const Instr&) { widths[inner] = {}; });
    widths[id] = {lanes, unroll_for(survey, step, trips / lanes, lanes)};
    return as_vector;
  }

  [[nodiscard]] int unroll_for(const Survey& survey, double step, double steps, int lanes) const {
    // Sums and polynomials are chains of dependent instructions. Each copy costs compile time.
    const bool has_chain = survey.accumulators > 0 || survey.has_math;
    const bool is_cheap_to_copy = step < 16 || (step < 48 && steps >= 256);
    int unroll = !has_chain || survey.has_loops || step > 100 ? 1 : is_cheap_to_copy ? 4 : 2;
    while (unroll > 1 && (unroll * lanes > most_lanes || 2 * unroll > steps ||
                          2 * unroll * survey.accumulators > target_.vector_registers()))
      unroll /= 2;
    return unroll;
  }

  [[nodiscard]] Survey survey_of(const Instr& loop, const ValueTable<bool>& inside) const {
    Survey survey;
    kernel_.walk(loop.body, [&](Id, const Instr& instr) {
      const std::size_t bytes = itemsize(instr.type.dtype);
      if (instr.is_loop(LoopKind::open))
        survey.can_vectorize &= !inside[instr.operands[0]] && !inside[instr.operands[1]];
      else if (instr.op == Op::loop)
        survey.can_vectorize &= kernel_.extent_of(instr).has_value();
      else
        survey.can_vectorize &= !instr.has_body() && instr.op != Op::offset;
      survey.has_loops |= instr.has_body();
      survey.has_math |= instr.op == Op::math;
      if (is_floating(instr.type.dtype)) survey.float_bytes = std::max(survey.float_bytes, bytes);
      if (instr.is_access()) survey.accessed_bytes = std::max(survey.accessed_bytes, bytes);
      if (instr.op == Op::allocate) survey.local_bytes += instr.size() * bytes;
      if (instr.op == Op::accumulate && !inside[instr.operands[0]])
        survey.accumulators +=
            std::ranges::none_of(kernel_.index_of(instr).terms,
                                 [&](const Term& term) { return inside[term.value]; })
                ? 1
                : 0;
    });
    return survey;
  }

  [[nodiscard]] double vector_cost(BlockId block, Id counter, const ValueTable<bool>& inside,
                                   double lanes) const {
    double cost = 0;
    for (const Id id : kernel_[block].instrs) {
      const Instr& instr = kernel_[id];
      if (instr.op == Op::loop)
        cost += trips_of(instr) * (1 + vector_cost(instr.body, counter, inside, lanes));
      else
        cost += instr.is_access() && !inside[instr.operands[0]]
                    ? access_cost(instr, counter, inside, lanes)
                    : weight_of(instr);
    }
    return cost;
  }

  [[nodiscard]] double access_cost(const Instr& access, Id counter, const ValueTable<bool>& inside,
                                   double lanes) const {
    const Affine& index = kernel_.index_of(access);
    const auto is_computed = [&](const Term& term) {
      return inside[term.value] && kernel_[term.value].op != Op::argument;
    };
    if (std::ranges::any_of(index.terms, is_computed)) return 3 * lanes;
    const Dim stride = index.stride_of(counter);
    if (stride == 0 && access.op == Op::accumulate)
      return std::ranges::any_of(index.terms, [&](const Term& term) { return inside[term.value]; })
                 ? lane_reduction_cost
                 : 1;
    if (stride == 0 || stride == 1) return 1;
    const bool is_shuffled = access.op == Op::load
                                 ? known_at_most(stride, 4) && stride >= -1
                                 : known_at_most(stride, most_interleaved_stores) && stride > 0 &&
                                       access.op == Op::store;
    return is_shuffled ? 1 + std::abs(static_cast<double>(stride.value())) : 2 * lanes;
  }

  const Function& kernel_;
  Target target_;
};

}  // namespace

ValueTable<VectorWidth> choose_vector_loops(const Function& kernel, const Target& target) {
  Chooser chooser(kernel, target);
  chooser.choose_in(entry_block);
  return std::move(chooser.widths);
}

}  // namespace cotan::detail
