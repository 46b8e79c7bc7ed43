#include "fuzz/checks.hpp"

#include "core/thread_pool.hpp"
#include "graph/array.hpp"
#include "support/exported.hpp"
#include "support/inspect.hpp"

#include <algorithm>
#include <cstring>

namespace cotan::test::fuzz {
namespace {

using detail::EngineChoice;
using detail::Isa;
using Outcome = std::optional<Verdict>;

auto as_callable(const Program& program) {
  return [&program](const Arrays& inputs) { return run(program, inputs); };
}

// The only handles to new memory. An array that is there twice still is.
Arrays fresh_copies(const Arrays& arrays) {
  std::map<const std::byte*, Array> copies;
  Arrays result;
  for (const Array& x : arrays) {
    const std::byte* data = detail::node_of(x).data;
    if (!copies.contains(data) || copies[data].shape() != x.shape())
      copies[data] = detail::copy_of(data, x.dtype(), x.size(), x.shape(), Location::current());
    result.push_back(copies[data]);
  }
  return result;
}

bool have_same_bytes(const Arrays& first, const Arrays& second) {
  return std::ranges::equal(first, second, [](const Array& a, const Array& b) {
    return a.size() == 0 || std::memcmp(detail::node_of(a).data, detail::node_of(b).data,
                                        a.size() * itemsize(a.dtype())) == 0;
  });
}

// NaN and the infinities are as well defined as any value, but for two cases. A product that would
// overflow does not in a fused multiply-add. And in a derivative, multiplying by a zero tangent
// gives NaN where knowing it to be zero gives a number.
Verdict judged(const Program& program, Reference& reference, const Arrays& actual) {
  Verdict verdict = reference.judge(actual);
  if (!verdict.is_about_nan) return verdict;
  const Extent extent = reference.extent();
  const bool differentiates =
      program.mentions("grad(") || program.mentions("jvp(") || program.mentions("vjp(");
  return extent.may_overflow || (differentiates && !extent.is_finite) ? Verdict{Agreement::unstable}
                                                                      : verdict;
}

Arrays with_threads(int most, const std::function<Arrays()>& action) {
  const detail::ThreadLimit limit(most);
  return action();
}

Outcome jitted(const Program& program, Reference& reference, const detail::EngineOptions& options) {
  const detail::OptionsScope scope(options);
  const auto function = jit(as_callable(program));
  Arrays arguments = fresh_copies(program.inputs);
  const Arrays results = with_threads(1, [&] { return function(arguments); });
  if (!have_same_bytes(arguments, program.inputs))
    return Verdict{Agreement::differs, "an argument was overwritten"};
  if (!have_same_bytes(with_threads(3, [&] { return function(std::move(arguments)); }), results))
    return Verdict{Agreement::differs,
                   "on three threads, with its arguments moved in, its bits change"};
  return judged(program, reference, results);
}

Outcome interpreted(const Program& program, Reference& reference, std::uint64_t /*variant*/) {
  return jitted(program, reference, {EngineChoice::interpreter});
}

template <Isa Width>
Outcome native(const Program& program, Reference& reference, std::uint64_t /*variant*/) {
  return jitted(program, reference, {EngineChoice::native, {Width}});
}

template <EngineChoice Choice>
Outcome eager(const Program& program, Reference& reference, std::uint64_t /*variant*/) {
  const detail::OptionsScope scope({Choice});
  return judged(program, reference, run(program, program.inputs));
}

// Tracing may refuse a name, and a call may refuse its value, but neither may be wrong.
Outcome named(const Program& program, Reference& reference, std::uint64_t variant) {
  std::vector<Dim> sizes;
  for (const Array& x : program.inputs)
    sizes.insert(sizes.end(), x.shape().begin(), x.shape().end());
  std::erase(sizes, 1);
  if (sizes.empty()) return {};
  const Dim first = sizes[variant % sizes.size()], second = sizes[variant / 7 % sizes.size()];
  Arrays examples;
  for (const Array& x : program.inputs) {
    Spec spec{x.dtype(), x.shape()};
    for (Dim& size : spec.shape) size = size == first ? Dim("n") : size == second ? Dim("m") : size;
    examples.push_back(detail::as_example(spec));
  }
  const detail::OptionsScope scope(
      {variant % 4 == 0 ? EngineChoice::native : EngineChoice::interpreter});
  Arrays results;
  try {
    results = Executable(make_graph(as_callable(program), examples)).evaluate(program.inputs);
  } catch (const Error& error) {
    if (std::strstr(error.what(), "internal error") != nullptr) throw;
    return {};
  }
  return judged(program, reference, results);
}

Outcome on_gpu(const Program& program, Reference& reference, std::uint64_t /*variant*/) {
  static const Device device = is_on_gpu() ? test_device() : devices().back();
  if (device == cpu()) return {};
  Arrays results;
  {
    const DefaultDevice there(device);
    results = jit(as_callable(program))(device_put(program.inputs, device));
  }
  return judged(program, reference, results);
}

Outcome exported(const Program& program, Reference& reference, const Mode& mode) {
  Arrays results;
  try {
    results = mode.run(as_callable(program), program.inputs);
  } catch (const Error& error) {
    if (std::strstr(error.what(), "cannot export") == nullptr || &mode != &on_xla) throw;
    return {};
  }
  return judged(program, reference, results);
}

Outcome saved(const Program& program, Reference& reference, std::uint64_t /*variant*/) {
  return exported(program, reference, saved_and_loaded);
}

Outcome as_c(const Program& program, Reference& reference, std::uint64_t /*variant*/) {
  static const bool has_compiler = c_compilers[0].is_installed();
  return has_compiler ? exported(program, reference, c_compilers[0].mode) : Outcome();
}

// NumPy's files, which carry the arrays, have no bf16.
Outcome on_jax(const Program& program, Reference& reference, std::uint64_t /*variant*/) {
  return has_xla() && !reference.has_dtype(bf16) ? exported(program, reference, on_xla) : Outcome();
}

// What is f32 under either default must not have the mark of a default f32. Loops and branches pass
// on marks by a coarser rule.
Outcome marks(const Program& program, Reference& /*reference*/, std::uint64_t /*variant*/) {
  if (program.has_wide_defaults ||
      std::ranges::any_of(std::array{"_loop(", "scan([&]", "cond(", "switch_(", "checkpoint("},
                          [&](const char* word) { return program.mentions(word); }))
    return {};
  const detail::OptionsScope scope({EngineChoice::interpreter});
  Program wide = program;
  wide.has_wide_defaults = true;
  const Arrays results = run(program, program.inputs);
  const std::vector<Graph::Value> others = make_graph(as_callable(wide), program.inputs).outputs();
  for (std::size_t k = 0; k < results.size(); ++k)
    if (others[k].spec().dtype == f32 && detail::node_of(results[k]).default_mark)
      return Verdict{Agreement::differs,
                     fmt::format("result {} is marked as f32 only by default", k)};
  return Verdict{};
}

// A weighted sum of a program's results, along a line through its inputs.
class Line {
 public:
  // It misses the inputs themselves, which often tie.
  explicit Line(const Program& program) : program_(program) {}

  [[nodiscard]] Array at(const Array& t, const Manner& manner) const {
    const DefaultDtypes defaults(program_.has_wide_defaults ? f64 : f32);
    Arrays inputs = program_.inputs;
    double phase = 0;
    const auto disturbed = [&](const Array& x) { return manner.disturb ? manner.disturb(x) : x; };
    for (Array& x : inputs)
      if (phase += 1.3; is_floating(x.dtype()))
        x = disturbed((x + (t + 0.01) * wave(x.shape(), phase, f64)).astype(x.dtype()));
    Array total = 0 * t;
    for (const Array& y : run(program_, inputs, manner))
      if (is_floating(y.dtype()))
        total += sum(disturbed(y).astype(f64) * wave(y.shape(), phase += 1.3, f64));
    return total;
  }

  [[nodiscard]] Array slope(const Array& t, bool is_reverse, const Manner& manner) const {
    const auto f = [&](const Array& u) { return at(u, manner); };
    return is_reverse ? grad(f)(t) : jvp(f, t, ones_like(t)).second;
  }

 private:
  const Program& program_;
};

// A half's tangent can vanish or overflow where its cotangent does not.
bool has_derivatives(const Reference& reference) {
  return (reference.has_dtype(f32) || reference.has_dtype(f64)) && !reference.has_dtype(f16) &&
         !reference.has_dtype(bf16);
}

// One mode in plain C++, against the other under jit.
Outcome both_modes(const Program& program, Reference& values, std::uint64_t variant) {
  if (!has_derivatives(values)) return {};
  const Line line(program);
  const Array origin = scalar(0, f64);
  const bool is_reverse = variant % 3 != 0;
  Reference reference(
      [&](const Manner& manner) { return Arrays{line.slope(origin, !is_reverse, manner)}; });
  const detail::OptionsScope scope(
      {variant % 8 == 0 ? EngineChoice::native : EngineChoice::interpreter});
  const Array slope = jit([&](const Array& t) { return line.slope(t, is_reverse, {}); })(origin);
  if (!all(isfinite(slope + reference.results()[0])) || !reference.extent().is_finite) return {};
  return reference.judge({slope});
}

// A kink or a jump nearby shows as a difference between the two sides, or between two steps.
Outcome differences(const Program& program, Reference& values, std::uint64_t /*variant*/) {
  if (!has_derivatives(values) || values.has_dtype(f32) || !program.has_wide_defaults ||
      program.mentions("stop_gradient") || program.mentions("random::"))
    return {};
  const detail::OptionsScope scope({EngineChoice::interpreter});
  const Line line(program);
  const auto at = [&](double t) {
    return line.at(scalar(t, f64), {.is_plain = true}).item<double>();
  };
  const double slope = line.slope(scalar(0, f64), true, {.is_plain = true}).item<double>();
  Reference centre([&](const Manner& manner) { return Arrays{line.at(scalar(0, f64), manner)}; });
  // Among large values a step is lost in rounding, or climbs a staircase.
  const Extent extent = centre.extent();
  if (!std::isfinite(slope) || !extent.is_finite || extent.largest > 1e4) return {};

  if (std::abs(slope) > 1e6) return Verdict{Agreement::unstable};  // too steep for any step

  double estimate = 0;
  for (const double h : {1e-6, 1e-8, 1e-4}) {
    const double above = at(h), below = at(-h), allowed = 1e-6 * (1 + std::abs(slope));
    estimate = (above - below) / (2 * h);
    if (std::abs(estimate - slope) <= allowed) return Verdict{};
    const double bend = (above + below - 2 * centre.results()[0].item<double>()) / h;
    const double doubt = std::abs(bend) + std::abs(estimate - (at(2 * h) - at(-2 * h)) / (4 * h)) +
                         static_cast<double>(centre.spread(0, 0)) / h / 100;
    if (h == 1e-6 && !(std::abs(estimate - slope) > 10 * doubt))
      return Verdict{doubt < 1e3 * allowed ? Agreement::rounding : Agreement::unstable};
  }
  return Verdict{Agreement::differs,
                 fmt::format("the slope is {}, and differences give {}", slope, estimate)};
}

constexpr Check every_check[] = {
    {"interpreter", 1, interpreted},
    {"avx512", 4, native<Isa::avx512>},
    {"avx2", 4, native<Isa::avx2>},
    {"baseline", 12, native<Isa::baseline>},
    {"eager", 8, eager<EngineChoice::interpreter>},
    {"eager_native", 64, eager<EngineChoice::native>},
    {"named_sizes", 6, named},
    {"saved", 8, saved},
    {"gpu", 400, on_gpu},
    {"c", 100, as_c},
    {"jax", 36, on_jax},
    {"both_modes", 3, both_modes},
    {"differences", 3, differences},
    {"marks", 4, marks},
};

}  // namespace

std::span<const Check> checks() { return every_check; }

Reference reference_for(const Program& program) {
  return Reference([&](const Manner& manner) { return run(program, program.inputs, manner); });
}

}  // namespace cotan::test::fuzz
