// Saved programs: the sample of each version, and files that are damaged.
#include "export/programs.hpp"
#include "graph/primitive.hpp"
#include "io/scratch.hpp"

#include <cotan/linalg.hpp>

#include <set>

namespace cotan::test {
namespace {

const fs::path sample_v1 = COTAN_SOURCE_DIR "/tests/export/program_v1.cotan";

// These three are the source of the sample, so they may not change. `a` lies between 0.1 and 0.9.
Array twice_back(const Array& a) {
  const auto grown = [](const Array& x) {
    return while_loop([](const Array& y) { return sum(y) < 9; },
                      [](const Array& y) { return y + y * y; }, x);
  };
  const auto [y, back] = vjp(grown, a);
  return back(a) * back(y);
}

Arrays smooth_ops_of_v1(const Array& a) {
  const Array b = 1 + transpose(a), m = matmul(a, transpose(a)) + eye(4, f64), v = a(0);
  const Array image = a.reshape({1, 1, 4, 4}), order = argsort(v);
  return {sqrt(a),
          rsqrt(a),
          cbrt(a),
          hypot(a, b),
          exp(a),
          exp2(a),
          expm1(a),
          log(a),
          log2(a),
          log10(a),
          log1p(a),
          sin(a),
          tan(a),
          asin(a),
          acos(a),
          atan(a),
          atan2(a, b),
          sinh(a),
          tanh(a),
          asinh(a),
          acosh(b),
          atanh(a),
          erf(a),
          erfc(a),
          erfinv(a),
          pow(a, b),
          pow(a, 3),
          logaddexp(a, b),
          -a / b,
          mod(b, a),
          fmod(b, a),
          abs(a),
          copysign(a, -b),
          maximum(a, 0.5),
          minimum(a, 0.5),
          relu(a - 0.5),
          sigmoid(a),
          softplus(a),
          gelu(a),
          softmax(a),
          log_softmax(a),
          logsumexp(a),
          lgamma(a),
          tgamma(a),
          polygamma(2, a),
          betaln(a, b),
          gammainc(2.5, a),
          betainc(2.5, 1.5, a),
          ndtr(a),
          log_ndtr(a),
          ndtri(a),
          ndtri_exp(-a),
          logit(a),
          xlogy(a, b),
          xlog1py(a, b),
          i0e(a),
          i1e(a),
          linalg::cholesky(m),
          linalg::solve(m, v),
          linalg::lu(m).u,
          linalg::pinv(m),
          abs(linalg::qr(m).r),
          linalg::eigvalsh(m),
          linalg::svdvals(m),
          linalg::det(m),
          linalg::slogdet(m).logabsdet,
          cumsum(v),
          cumprod(v),
          cummin(v),
          cummax(v),
          sort(v),
          v(order),
          v.at(order).add(a(1)),
          a(slice(1, 4, 2)),
          concatenate({v, v}),
          prod(a, 0),
          min(a, 1),
          max(a, 1),
          conv(image, a.reshape({4, 1, 2, 2})),
          max_pool(image, 2, {.strides = 1}),
          vmap(grad([](const Array& x) { return log_ndtr(x); }))(v),
          a * stop_gradient(b),
          checkpoint([](const Array& x) { return sin(x) * x; })(v),
          jit([](const Array& x) { return x * x; })(v),
          switch_(
              order(0) % 2, [&] { return v * v; }, [&] { return cos(v); }),
          twice_back(v)};
}

Arrays program_v1(const Array& a, const Array& any_length) {
  const auto total = [](const Array& x) {
    Array all = 0.0;
    for (const Array& y : smooth_ops_of_v1(x))
      all += sum(y * (1 + sin(arange(y.size(), f64)).reshape(y.shape())));
    return all;
  };
  const Array k = (a * 100).astype(i32), wide = a * 10 - 5;
  const Key key = random::key(7);
  const auto doubled =
      custom_jvp([](const Array& x) { return 2 * x; },
                 [](const Array& x, const Array& t) { return std::pair{2 * x, 2 * t}; });
  debug::check(all(a > 0), "{} is not positive", a);
  const auto complain = [&] {
    debug::print("{} is large", a);
    return a;
  };
  const auto [value, slope] = value_and_grad(total)(a);
  return {value,
          slope,
          (k & 7) | left_shift(k ^ 5, 2) | right_shift(~k, 1),
          pow(k, k % 3),
          floor_divide(wide, a),
          sign(wide),
          floor(wide),
          ceil(wide),
          trunc(wide),
          rint(wide),
          round(wide),
          signbit(wide),
          k == 50,
          k != 50,
          k <= 50,
          argmax(a, 1),
          sort(a, 1),
          fori_loop(
              0, 3, [](const Array& i, const Array& y) { return y + i; }, k.astype(i8)),
          a.astype(bf16).astype(f32),
          random::uniform(key, {3}),
          random::gamma(key, a),
          random::poisson(key, a * 20),
          random::binomial(key, k, a),
          doubled(cond(a(0, 0) > 1, complain, [&] { return -a; })),
          diff(any_length) * any_length.shape()[0],
          a + array({1.0, 2.0, 3.0, 4.0}, f64)};
}

Graph graph_v1() {
  const DefaultDtypes wide(f64, i64);
  return make_graph(program_v1, Spec{f64, {4, 4}}, Spec{f64, {Dim::named("n")}});
}

class Saved : public InScratchFolder {
 protected:
  const Graph small =
      make_graph([](const Array& x) { return sin(x) * array({1.0, 2.0}); }, Spec{f32, {2}});
};

TEST_F(Saved, TheSampleOfVersion1GivesWhatItsSourceDoes) {
  if (std::getenv("COTAN_TEST_WRITE_SAMPLE") != nullptr) io::save_program(sample_v1, graph_v1());
  const auto loaded = [](const Arrays& in) {
    return Executable(io::load_program(sample_v1), {.budget_seconds = 0}).evaluate(in);
  };
  const Arrays in{0.5 + 0.4 * wave({4, 4}, 0, f64), wave({7}, 1, f64)};
  const DefaultDtypes wide(f64, i64);
  const Arrays results = loaded(in), expected = program_v1(in[0], in[1]);
  ASSERT_EQ(results.size(), expected.size());
  for (std::size_t i = 0; i < results.size(); ++i)
    EXPECT_TRUE(matches(to_host(results[i]), to_host(expected[i]), {1e-6, 1e-9, 1}))
        << "result " << i;
}

void add_names(const Graph& graph, std::set<std::string_view>& names) {
  for (const Graph::Node& node : graph.nodes()) {
    names.insert(node.name());
    for (const Graph& region : node.regions()) add_names(region, names);
  }
}

// A later primitive needs a sample of its own, or a change to its params would go unseen.
TEST_F(Saved, EveryPrimitiveHasItsOwnNameAndIsInASample) {
  // One is no node, and the other is refused.
  std::set<std::string_view> sampled{"literal", "transfer"};
  add_names(io::load_program(sample_v1), sampled);
  for (const detail::Primitive* primitive : detail::Savable::all()) {
    EXPECT_EQ(detail::Savable::find(primitive->name), primitive) << primitive->name;
    EXPECT_TRUE(sampled.contains(primitive->name)) << primitive->name;
  }
}

TEST_F(Saved, LoopsAndTapesSurvive) {
  expect_as_eager(saved_and_loaded, with_control_flow, {wave({5}, 0, f64)});
  expect_as_eager(saved_and_loaded, with_tapes, {wave({5}, 0, f64)});
}

TEST_F(Saved, ALoadedProgramTakesTransforms) {
  io::save_program(folder / "small.cotan", small);
  const Graph loaded = io::load_program(folder / "small.cotan");
  const auto total = [&](const Array& x) { return sum(loaded.evaluate({x})[0]); };
  EXPECT_TRUE(matches(to_host(jit(vmap(grad(total)))(zeros({1, 2}))), {f32, {1, 2}, {1, 2}}));
}

TEST_F(Saved, ACustomDerivativeIsNeverReplacedInSilence) {
  const auto rounded =
      custom_jvp([](const Array& x) { return round(x); },
                 [](const Array& x, const Array& t) { return std::pair{round(x), t}; });
  const Graph loaded = deserialize(serialize(make_graph(rounded, Spec{f32})));
  const auto f = [&](const Array& x) { return loaded.evaluate({x})[0]; };
  EXPECT_EQ(f(scalar(1.7)).item<float>(), 2);
  EXPECT_ERROR(grad(f)(scalar(1.7)), "had a custom derivative");
}

TEST_F(Saved, EveryTruncationAndEveryChangedBitIsRefused) {
  const std::string bytes = serialize(small);
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    EXPECT_ERROR(deserialize(bytes.substr(0, at)), "truncated");
    for (int bit = 0; bit < 8; ++bit) {
      std::string altered = bytes;
      altered[at] = static_cast<char>(altered[at] ^ (1 << bit));
      EXPECT_ERROR(deserialize(altered), "cannot load");
    }
  }
  EXPECT_ERROR(deserialize(bytes + '\n'), "altered");
}

TEST_F(Saved, AnErrorNamesTheFileAndTheCause) {
  std::string later = serialize(small);
  later[8] = 2;
  EXPECT_ERROR(io::load_program(file_of(later)), "made\": its format has version 2");
  EXPECT_ERROR(io::load_program(file_of("a,b\n1,2\n")), "it is not a saved program");
  EXPECT_ERROR(io::load_program(folder / "absent"), "absent");
}

}  // namespace
}  // namespace cotan::test
