// Long attention is two loops over tiles, with a running softmax. Each tile of queries is a
// checkpoint, so a gradient holds one row of tiles at a time. Being made of ordinary ops, it has
// every transform. Short attention, and that on a GPU, is a single tile.
#include "libraries/nn/checks.hpp"

#include <cotan/nn/attention.hpp>
#include <cotan/nn/sequential.hpp>

#include <cmath>

namespace cotan {
namespace detail::layers {
namespace {

constexpr std::int64_t tile_queries = 256, tile_keys = 256;
constexpr std::int64_t most_untiled_scores = 256 * 256;  // for each head
constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

// Some neighbouring positions of the queries or of the keys.
struct Span {
  Array positions;
  bool is_whole;

  static Span whole(Dim length) { return {arange(length, i64), true}; }
  static Span tile(In number, Dim length, std::int64_t size) {
    return length.is_constant() && length <= size ? whole(length)
                                                  : Span{number * size + arange(size, i64), false};
  }

  /// The last tile may run past the end, where it repeats the last position.
  Array of(In x, std::int64_t axis) const {
    if (is_whole || !x.has_value() || x.shape(axis) == 1) return x;
    return take(x, positions, axis, {.mode = OutOfRange::clip});
  }
  /// The same, for an array that does not broadcast.
  Array rows_of(In x) const {
    return is_whole ? x : take(x, positions, -2, {.mode = OutOfRange::clip});
  }
};

Array tiles_in(In length, std::int64_t size) { return floor_divide(length + (size - 1), size); }

// A softmax over the keys so far: exponentials are of the scores less `peak`.
struct Running {
  Array peak, total, weighted;

  Array result() const { return weighted * (1 / where(total == 0, 1, total)); }
};

// Here every array has its heads before its positions.
class Attention {
 public:
  Attention(In query, In key, In value, const nn::AttentionOptions& options)
      : options_(options),
        query_(swapaxes(query, -3, -2)),
        key_(swapaxes(key, -3, -2)),
        value_(swapaxes(value, -3, -2)),
        mask_(like_scores("mask", options.mask)),
        bias_(like_scores("bias", options.bias)),
        offset_(options.query_offset.has_value() ? options.query_offset.astype(i64)
                                                 : scalar(0, i64)),
        scale_(options.scale ? Array(*options.scale) : rsqrt(1.0 * query.shape(-1))) {}

  Array run() const {
    if (!wants_tiles())
      return add_keys({}, rows_in(Span::whole(queries())), Span::whole(keys())).result();
    if (Span::tile(0, queries(), tile_queries).is_whole) return attend(Span::whole(queries()));
    const auto add_tile = [&](In number, In so_far) {
      const Array tile =
          checkpoint([&] { return attend(Span::tile(number, queries(), tile_queries)); })();
      const Array rows = Span::tile(number, queries(), tile_queries).positions;
      return so_far.at(ellipsis, rows, all).set(tile, {.mode = OutOfRange::drop});
    };
    return fori_loop(0, tiles_in(queries(), tile_queries), add_tile,
                     filled(queries(), value_.shape(-1), 0));
  }

 private:
  struct Rows {
    Array positions, query, mask, bias;
  };

  [[nodiscard]] Dim queries() const { return query_.shape(-2); }
  [[nodiscard]] Dim keys() const { return key_.shape(-2); }

  [[nodiscard]] bool wants_tiles() const {
    if (default_device() != cpu()) return false;
    const Dim scores = queries() * keys();
    if (!scores.is_constant()) return true;
    // Most of a cache may be empty, and tiles there are skipped.
    return scores > most_untiled_scores ||
           (options_.query_offset.has_value() && keys() > tile_keys);
  }

  Array like_scores(std::string_view what, In given) const {
    if (!given.has_value()) return given;
    const Shape scores = with_last(query_.shape(), 1, keys());
    Shape shape = given.shape();
    while (shape.size() < scores.size()) shape.insert(0, 1);
    Shape wanted = scores;
    for (std::size_t i = 0; i < scores.size(); ++i)
      if (shape[i] == 1) wanted[i] = 1;
    Array fitted = conformed("attention", given.reshape(shape), wanted);
    if (fitted.shape() != wanted)
      reject(
          "attention needs a {} that broadcasts to its batch, heads, queries and keys, {}, not {}",
          what, to_string(scores), type_of(given));
    return fitted;
  }

  Array filled(Dim rows, Dim columns, double value) const {
    return full(with_last(query_.shape(), 2, {rows, columns}), value, query_.dtype());
  }

  [[nodiscard]] Rows rows_in(const Span& span) const {
    return {span.positions, span.rows_of(query_) * scale_, span.of(mask_, -2), span.of(bias_, -2)};
  }

  // The heads of a group are more rows of one product.
  Array by_groups(In rows, In matrices) const {
    const Dim heads = rows.shape(-3), groups = matrices.shape(-3), count = rows.shape(-2);
    if (heads == groups) return matmul(rows, matrices);
    const Array grouped =
        rows.reshape(with_last(rows.shape(), 3, {groups, heads / groups * count, rows.shape(-1)}));
    return matmul(grouped, matrices).reshape(with_last(rows.shape(), 1, matrices.shape(-1)));
  }

  Array scores_of(const Rows& rows, const Span& columns) const {
    Array scores = by_groups(rows.query, matrix_transpose(columns.rows_of(key_)));
    if (rows.bias.has_value()) scores += columns.of(rows.bias, -1).astype(scores.dtype());
    Array is_seen = columns.of(rows.mask, -1);
    const auto also = [&](In holds) { is_seen = is_seen.has_value() ? is_seen && holds : holds; };
    if (options_.is_causal) also(columns.positions <= (rows.positions + offset_)(all, none));
    if (!columns.is_whole) also(columns.positions < keys());
    return is_seen.has_value() ? where(is_seen, scores, minus_infinity) : scores;
  }

  [[nodiscard]] Running add_keys(const Running& before, const Rows& rows,
                                 const Span& columns) const {
    const Array scores = scores_of(rows, columns);
    Array peak = amax(stop_gradient(scores), -1, keepdims);
    if (before.peak.has_value()) peak = maximum(peak, before.peak);
    const Array level = where(peak == minus_infinity, 0, peak), weights = exp(scores - level);
    Running now{peak, sum(weights, -1, keepdims),
                by_groups(dropped(weights, rows, columns), columns.rows_of(value_))};
    if (!before.peak.has_value()) return now;
    const Array fade = exp(before.peak - level);
    return {peak, fade * before.total + now.total, fade * before.weighted + now.weighted};
  }

  Array dropped(In weights, const Rows& rows, const Span& columns) const {
    if (!options_.key || options_.dropout == 0) return weights;
    const Key key =
        random::fold_in(random::fold_in(*options_.key, rows.positions(0)), columns.positions(0));
    return nn::dropout(weights, key, options_.dropout);
  }

  Array attend(const Span& span) const {
    const Rows rows = rows_in(span);
    const Dim count = span.positions.size();
    const Array seen =
        options_.is_causal ? minimum(rows.positions(-1) + offset_ + 1, keys()) : Array(keys());
    const auto add_tile = [&](In number, const Running& before) {
      return add_keys(before, rows, Span::tile(number, keys(), tile_keys));
    };
    const Running nothing{filled(count, 1, minus_infinity), filled(count, 1, 0),
                          filled(count, value_.shape(-1), 0)};
    return fori_loop(0, tiles_in(seen, tile_keys), add_tile, nothing).result();
  }

  const nn::AttentionOptions& options_;
  Array query_, key_, value_, mask_, bias_, offset_, scale_;
};

Array in_batch_of(In query, In x) {
  if (x.ndim() < 3 || x.ndim() != query.ndim()) return x;
  return conformed("attention", x,
                   with_last(query.shape(), 3, {x.shape(-3), x.shape(-2), x.shape(-1)}));
}

void require_attention_shapes(In query, In key, In value) {
  const auto batch_of = [](In x) { return with_last(x.shape(), 3, {}); };
  const bool fits = query.ndim() >= 3 && key.ndim() == query.ndim() &&
                    value.ndim() == query.ndim() && batch_of(query) == batch_of(key) &&
                    query.shape(-1) == key.shape(-1) &&
                    with_last(key.shape(), 1, {}) == with_last(value.shape(), 1, {}) &&
                    key.shape(-2) != 0 && query.shape(-2) % key.shape(-2) == 0;
  if (!fits)
    reject(
        "attention needs queries {{..., T, N, H}}, keys {{..., S, K, H}} and values "
        "{{..., S, K, V}}, where K divides N, not {}, {} and {}",
        type_of(query), type_of(key), type_of(value));
}

}  // namespace
}  // namespace detail::layers

using namespace detail::layers;

Array nn::dot_product_attention(Operand query, Operand key, Operand value,
                                const AttentionOptions& options) {
  const Entered entered(query);
  const Array& q = query.array;
  const Array k = in_batch_of(q, key.array),
              v = k.ndim() == value.array.ndim() && k.ndim() > 0
                      ? detail::conformed("attention", value.array,
                                          with_last(k.shape(), 1, value.array.shape(-1)))
                      : value.array;
  require_attention_shapes(q, k, v);
  if (options.mask.has_value() && options.mask.dtype() != bool_)
    reject("attention needs a .mask of bools, not {}. To add to the scores, use .bias",
           type_of(options.mask));
  if (const Array& offset = options.query_offset;
      offset.has_value() && (offset.ndim() != 0 || !is_integer(offset.dtype())))
    reject("attention needs a .query_offset that is one integer, not {}", type_of(offset));

  const DType given = promote_types(q.dtype(), promote_types(k.dtype(), v.dtype()));
  const DType wide = promote_types(given, f32), result = is_floating(given) ? given : wide;
  if (q.size() == 0 || v.size() == 0) return zeros(with_last(q.shape(), 1, v.shape(-1)), result);
  const Attention attention(q.astype(wide), k.astype(wide), v.astype(wide), options);
  return swapaxes(attention.run(), -3, -2).astype(result);
}

Array nn::rotary_embedding(Operand x, Operand positions, const Rotary& options) {
  const Entered entered(x);
  const Shape& shape = x.array.shape();
  if (shape.size() < 3 || shape.back() % 2 != 0 || !(options.base > 0))
    reject(
        "rotary_embedding needs positions, heads and an even number of features, and a base above "
        "0, not {} and {}",
        type_of(x.array), options.base);
  const Dim pairs = shape.back() / 2;
  const Array wide = at_least_f32(x.array);
  // In f32, a late position's angle would be off by a thousandth.
  const Array speeds = exp(arange(pairs, f64) * (-std::log(options.base) / pairs));
  const Array angles = expand_dims(positions.array.astype(f64), {-2, -1}) * speeds;
  const Array c = cos(angles).astype(wide.dtype()), s = sin(angles).astype(wide.dtype());

  const std::int64_t axis = options.interleaved ? -1 : -2;
  const std::vector<Array> halves = unstack(
      wide.reshape(with_last(shape, 1, options.interleaved ? Shape{pairs, 2} : Shape{2, pairs})),
      axis);
  const Array turned = stack({halves[0] * c - halves[1] * s, halves[1] * c + halves[0] * s}, axis);
  return turned.reshape(shape).astype(is_floating(x.array.dtype()) ? x.array.dtype()
                                                                   : wide.dtype());
}

}  // namespace cotan
