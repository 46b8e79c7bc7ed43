// Tiled attention and the cache, against the plain formula.
#include "nn/checks.hpp"
#include "ops/tape.hpp"

#include <cmath>

namespace cotan::test {
namespace {

using namespace nn;

// Queries {T, 4, H}, keys and values {S, 2, H}, and a bias.
Array by_the_formula(const Arrays& in, const Array& is_seen) {
  const Array keys = repeat(in[1], 2, 1), values = repeat(in[2], 2, 1);
  const Array scores = einsum("tnh,snh->nts", in[0], keys) / sqrt(1.0 * keys.shape(-1)) + in[3];
  return einsum("nts,snh->tnh", softmax(where(is_seen, scores, -inf)), values);
}

TEST(Attention, InTilesHasTheValuesAndDerivativesOfTheFormula) {
  const DefaultDtypes wide(f64);
  const Arrays point{normals({300, 4, 3}), normals({270, 2, 3}, 1), normals({270, 2, 5}, 2),
                     normals({4, 1, 270}, 3)};
  const Array rows = arange(300)(all, none), columns = arange(270);
  const Array mask = (rows + columns) % 7 != 3 || columns == 0;
  using Form = std::function<Array(const Arrays&)>;
  const auto derivatives_of = [&](const Form& f) {
    return jit_native.run(
        [&](const Arrays& at) {
          Arrays results = gradients([&](const Arrays& in) { return sum(sin(f(in))); }, at);
          const auto [output, change] = jvp(f, at, at);
          results.insert(results.end(), {output, change});
          return results;
        },
        point);
  };
  const Arrays found = derivatives_of([&](const Arrays& in) {
    return dot_product_attention(
        in[0], in[1], in[2], {.mask = mask, .bias = in[3], .is_causal = true, .query_offset = 5});
  });
  const Arrays expected = derivatives_of(
      [&](const Arrays& in) { return by_the_formula(in, mask && columns <= rows + 5); });
  for (std::size_t i = 0; i < found.size(); ++i)
    EXPECT_TRUE(is_close(found[i], expected[i], 1e-10)) << i;
}

TEST(Attention, TakesAnyLengthsWithOneCompileAndUnderVmap) {
  const auto attend = jit([](const Tensor<2, "t", 4, 3>& q, const Tensor<"s", 2, 3>& k) {
    return vmap([&](const Array& one) { return dot_product_attention(one, k, k); })(q);
  });
  std::int64_t compiles = 0;
  for (const auto& [t, s] : {std::pair(1, 1), {257, 5}, {3, 512}}) {
    const Array q = normals({2, t, 4, 3}), k = normals({s, 2, 3}, 1);
    Array found;
    compiles += counted([&] { found = attend(q, k); }).compiles;
    EXPECT_TRUE(is_close(found(1), by_the_formula({q(1), k, k, 0}, true)));
  }
  EXPECT_LE(compiles, 1);
}

TEST(Attention, NeedsMemoryLinearInTheLengthForItsGradient) {
  if (is_on_gpu()) GTEST_SKIP() << "only the CPU has tiles";
  const auto loss = [](const Array& x) {
    return sum(square(dot_product_attention(x, x, x, {.is_causal = true})));
  };
  const auto workspace = [&](int length) {
    return jit(grad(loss))
        .compile(Spec{f32, {length, 1, 16}}, CompileOptions{.budget_seconds = 0})
        .workspace_bytes()
        .value();
  };
  EXPECT_LT(workspace(1 << 16), 17 * workspace(1 << 12));

  // The scores of this one would take 64 MiB.
  const std::size_t usual = detail::tape_byte_limit().exchange(16 << 20);
  EXPECT_NO_THROW((void)jit(grad(loss))(normals({1 << 12, 1, 16})));
  detail::tape_byte_limit() = usual;
}

TEST(Attention, GivesZerosWhereNoKeyIsSeen) {
  const Array x = normals({2, 1, 4}), mask = array({{true}, {false}});
  const auto attend = [&](const Array& y) {
    return dot_product_attention(y, y, y, {.mask = mask});
  };
  EXPECT_EQ(values(attend(x)(1)), Values(4, 0));
  EXPECT_TRUE(all(isfinite(grad([&](const Array& y) { return sum(attend(y)); })(x))));
  EXPECT_EQ(values(dot_product_attention(x, zeros({0, 1, 4}), zeros({0, 1, 1}))), Values(2, 0));
}

TEST(Attention, DropsWeightsOnlyWithAKey) {
  const Array x = zeros({40, 1, 1}), values = ones({40, 1, 1});
  EXPECT_TRUE(is_close(dot_product_attention(x, x, values, {.dropout = 0.5}), values));
  const Array kept = dot_product_attention(x, x, values, {.dropout = 0.5, .key = seed()});
  EXPECT_NEAR(value(mean(kept)), 1, 0.08);
  EXPECT_NEAR(value(var(kept)), 1.0 / 40, 0.015);
}

TEST(Attention, RotaryPairsMayBeNeighbours) {
  const Array turned = rotary_embedding(array({{{1.0, 0.0, 0.0, 2.0}}}), array({3}),
                                        {.base = 4, .interleaved = true});
  EXPECT_TRUE(is_close(
      ravel(turned), array({std::cos(3.0), std::sin(3.0), -2 * std::sin(1.5), 2 * std::cos(1.5)})));
}

TEST(Cache, GivesWhatTheWholeSequenceDoesAndCompilesOnce) {
  const TransformerEncoderLayer<8, 4, 6> block(seed(), {.kv_heads = 2, .rotary = Rotary()});
  const Array x = normals({2, 7, 8}),
              expected = jit([&](const Array& y) { return block(y, {.is_causal = true}); })(x);
  const auto extend = jit([&](const Array& more, KvCache cache) {
    const Array y = block.extend(more, cache);
    return std::pair{y, cache};
  });
  for (const int capacity : {7, 300}) {  // the larger is read in tiles
    auto [y, cache] = extend(x(all, slice(0, 4)), block.self_attn.make_cache(2, capacity));
    EXPECT_TRUE(is_close(y, expected(all, slice(0, 4))));
    for (int t = 4; t < 7; ++t) {
      const Array next = x(all, slice(t, t + 1));
      const auto step = [&, &y = y, &cache = cache] {
        std::tie(y, cache) = extend(next, std::move(cache));
      };
      EXPECT_LE(counted(step).compiles, t == 4 ? 1 : 0);
      EXPECT_TRUE(is_close(y, expected(all, slice(t, t + 1))));
    }
    if (capacity == 7) {
      EXPECT_ERROR(extend(x(all, slice(0, 1)), cache), "is full: it holds 7 of 7 positions");
    }
  }
}

TEST(Attention, BadInput) {
  const Array x = ones({5, 4, 3});
  const MultiheadAttention<4, 2> layer(seed());
  KvCache cache = layer.make_cache(3, 8);
  EXPECT_ERROR_HERE(dot_product_attention(x, ones({5, 3, 3}), ones({5, 3, 3})), "K divides N");
  EXPECT_ERROR_HERE(dot_product_attention(x, x, x, {.mask = ones({5, 5})}), "use .bias");
  EXPECT_ERROR_HERE(dot_product_attention(x, x, x, {.bias = ones({5, 4})}), "{4,5,5}");
  EXPECT_ERROR_HERE(rotary_embedding(x, arange(5)), "an even number");
  EXPECT_ERROR_HERE(MultiheadAttention<>(seed(), 6, 4), "its width of 6");
  EXPECT_ERROR_HERE(layer.extend(ones({2, 1, 4}), cache), "{2,8,2,2}");
}

}  // namespace
}  // namespace cotan::test
