#include "fuzz/operations.hpp"

#include <cotan/linalg.hpp>

namespace cotan::test::fuzz {
namespace {

Arrays as_list(Array x) { return {std::move(x)}; }
Arrays as_list(Arrays xs) { return xs; }

#define BODY(...)                                                                                \
  [](const Operands& operands, const Settings& settings, const Regions& regions) -> Arrays {     \
    [[maybe_unused]] const auto &a = operands.a, &b = operands.b, &c = operands.c,               \
                                &twin = operands.twin, &any = operands.any, &ids = operands.ids, \
                                &wild = operands.wild, &index = operands.index,                  \
                                &right = operands.right, &part = operands.part,                  \
                                &taps = operands.taps, &spd = operands.spd;                      \
    [[maybe_unused]] const auto& [axis, other, axes, order, slices, few, flag, number, type] =   \
        settings;                                                                                \
    [[maybe_unused]] const Arrays& carries = regions.carries;                                    \
    [[maybe_unused]] const Function &body = regions.body, &second = regions.second;              \
    __VA_ARGS__;                                                                                 \
  }
#define EXPRESSION(...) #__VA_ARGS__, BODY(return as_list(__VA_ARGS__))
#define ROUNDS(...) \
  Operation { EXPRESSION(__VA_ARGS__) }
#define EXACT(...) \
  Operation { EXPRESSION(__VA_ARGS__), false }

// clang-format off
Family arithmetic() {
  return {24, {
      ROUNDS(a + b), ROUNDS(b - a), ROUNDS(a * b), ROUNDS(a * b + c), ROUNDS(c - a * b),
      ROUNDS(a + twin), ROUNDS(a * twin), ROUNDS(a / (abs(b) + 1)), ROUNDS(a / b),
      ROUNDS(a * number), ROUNDS(number + a), ROUNDS(number - a), ROUNDS(a / number),
      ROUNDS(a * few + 1), ROUNDS(square(a)), ROUNDS(pow(a, few + 1)), ROUNDS(a.astype(type)),
      EXACT(-a), EXACT(abs(a)), EXACT(relu(a)), EXACT(maximum(a, b)), EXACT(minimum(a, b)),
      EXACT(where(a > b, c, a)), EXACT(where(b, a, few))}};
}

Family jumps() {
  return {5, {
      EXACT(a == b), EXACT(a != b), EXACT(a < b), EXACT(a >= number), EXACT(isnan(a)),
      EXACT(isfinite(a)), EXACT(signbit(a)), EXACT(sign(a)), EXACT(copysign(a, b)),
      EXACT(floor(a)), EXACT(ceil(a)), EXACT(trunc(a)), EXACT(rint(a)), EXACT(round(a)),
      EXACT(clip(a, b, c)), EXACT(fmax(a, b)), EXACT(nan_to_num(a)), EXACT(stop_gradient(a) * b),
      ROUNDS(floor_divide(a, b)), ROUNDS(mod(a, b)), ROUNDS(fmod(a, b)), ROUNDS(a % (few + 1)),
      EXACT(a & b), EXACT(a | b), EXACT(a ^ b), EXACT(~a), EXACT(left_shift(a, b)),
      EXACT(right_shift(a, b)), EXACT(logical_xor(a, b)), EXACT(logical_not(a)),
      EXACT(population_count(a)), EXACT(clz(a)), EXACT(gcd(a, b)),
      ROUNDS(pow(a, b.astype(u8) % 4)), EXACT(bitcast_convert_type(a.astype(i32), u32)),
      EXACT(a.astype(i8) + index.astype(i8)), ROUNDS(a + a.size())}};
}

Family functions() {
  return {10, {
      ROUNDS(sin(a)), ROUNDS(cos(a)), ROUNDS(tan(a)), ROUNDS(tanh(a)), ROUNDS(exp(a)),
      ROUNDS(exp2(a)), ROUNDS(expm1(a)), ROUNDS(log(a)), ROUNDS(sqrt(a)), ROUNDS(cbrt(a)),
      ROUNDS(log(abs(a) + 0.5)), ROUNDS(log2(abs(a) + 0.5)), ROUNDS(log10(abs(a) + 0.5)),
      ROUNDS(log1p(abs(a))), ROUNDS(sqrt(abs(a) + 0.5)), ROUNDS(rsqrt(abs(a) + 0.5)),
      ROUNDS(pow(abs(a) + 0.5, b)), ROUNDS(hypot(a, b)), ROUNDS(atan2(a, b)), ROUNDS(atan(a)),
      ROUNDS(asin(a / 4)), ROUNDS(acos(a / 4)), ROUNDS(atanh(a / 4)), ROUNDS(sinh(a)),
      ROUNDS(cosh(a)), ROUNDS(asinh(a)), ROUNDS(acosh(abs(a) + 1.5)), ROUNDS(erf(a)),
      ROUNDS(erfc(a)), ROUNDS(erfinv(a / 4)), ROUNDS(logaddexp(a, b)), ROUNDS(sigmoid(a)),
      ROUNDS(softplus(a)), ROUNDS(gelu(a)), ROUNDS(silu(a)), ROUNDS(elu(a)), ROUNDS(sinc(a)),
      ROUNDS(lerp(a, b, c))}};
}

Family special() {
  return {1, {
      ROUNDS(lgamma(abs(a) + 0.5)), ROUNDS(tgamma(a)), ROUNDS(digamma(abs(a) + 0.5)),
      ROUNDS(polygamma(few, abs(a) + 0.5)), ROUNDS(betaln(fabs(a) + 0.5, fabs(b) + 0.5)),
      ROUNDS(gammainc(sin(a) + 2, abs(b))), ROUNDS(betainc(sin(a) + 2, 1.5, sigmoid(b))),
      ROUNDS(jvp(grad([](Array x) { return sum(log_ndtr(x) + betaln(2 + sin(x), 2)); }), a, a).second),
      ROUNDS(ndtr(a)), ROUNDS(log_ndtr(a)), ROUNDS(ndtri(0.5 + a / 8)),
      ROUNDS(ndtri_exp(-0.5 - abs(a))), ROUNDS(logit(0.5 + a / 8)), ROUNDS(i0e(a)), ROUNDS(i1e(a)),
      ROUNDS(xlogy(a, abs(b) + 0.5)), ROUNDS(xlog1py(a, abs(b))),
      EXACT(random::bits(random::key(index), a.shape())),
      ROUNDS(a + random::normal(random::key(index), a.shape())),
      ROUNDS(random::gamma(random::key(index), sin(a) + 2)),
      ROUNDS(random::poisson(random::key(index), 3 + nan_to_num(sin(a)))),
      ROUNDS(random::binomial(random::key(index), 20, sigmoid(a)))}};
}

Family views() {
  return {14, {
      EXACT(transpose(a, order)), EXACT(transpose(a, order)), EXACT(flip(a, axes)), EXACT(ravel(a)),
      EXACT(reshape(a, {-1, a.shape(axis)})), EXACT(reshape(a, {a.shape(axis), -1})),
      EXACT(reshape(a, {-1, few, a.shape(axis)})), EXACT(reshape(a, transpose(a).shape())),
      EXACT(expand_dims(a, axis)), EXACT(squeeze(a)), EXACT(broadcast_arrays({a, b})[1]),
      EXACT(broadcast_arrays({expand_dims(a, -1), ravel(any)})[0]),
      ROUNDS(expand_dims(a, -1) * ravel(any)), EXACT(At(a, slices).get()),
      EXACT(At(a, slices).get()), EXACT(At(a, slices).get()), EXACT(concatenate({a, twin}, axis)),
      EXACT(concatenate({ravel(any), ravel(a), ravel(any)})), EXACT(stack({twin, a}, axis)),
      EXACT(stack({a, twin, a}, -1)), EXACT(roll(a, index, axis)), EXACT(roll(a, few, axes)),
      EXACT(pad(a, {few, 1})), EXACT(pad(a, 1, {.mode = flag ? PadMode::wrap : PadMode::edge})),
      EXACT(tile(a, {few})), EXACT(repeat(a, few, axis)), EXACT(tril(a, few - 2)),
      EXACT(diagonal(a, {.offset = few - 2, .axis1 = axis, .axis2 = other})),
      ROUNDS(a + arange(a.shape(-1), a.dtype())), EXACT(full_like(a, few))}};
}

Family reductions() {
  return {14, {
      ROUNDS(sum(a, axes, KeepDims(flag))), ROUNDS(sum(a, axis)), ROUNDS(sum(a * twin, axes)),
      ROUNDS(sum(a)), ROUNDS(mean(a, axes, KeepDims(flag))), ROUNDS(prod(a, axis)),
      ROUNDS(var(a, axes)), EXACT(amax(a, axes, KeepDims(flag))), EXACT(amin(a, axes)),
      EXACT(argmax(a, axis)), EXACT(argmin(a)), EXACT(cotan::any(a > b, axes)), EXACT(all(a, axis)),
      ROUNDS(a - mean(a, axes, keepdims)), ROUNDS(a - amax(a, axis, keepdims)),
      ROUNDS(a * rsqrt(var(a, axis, keepdims) + 0.5)), ROUNDS(softmax(a, axes)),
      ROUNDS(log_softmax(a, axis)), ROUNDS(logsumexp(a, axes)), ROUNDS(nansum(a, axes)),
      ROUNDS(cumsum(a, axis, {.reverse = flag})), ROUNDS(cumprod(a, axis, {.reverse = flag})),
      EXACT(cummax(a, axis, {.reverse = flag})), EXACT(cummin(a, axis)),
      ROUNDS(diff(a, {.axis = axis})), EXACT(sort(a, axis, {.descending = flag})),
      EXACT(argsort(a, axis, {.descending = flag})), EXACT(top_k(a, few, axis).values),
      ROUNDS(median(a, axis)),
      ROUNDS(associative_scan([](Array x, Array y) { return x + y; }, a, {.axis = axis}))}};
}

Family indexing() {
  return {12, {
      EXACT(take(a, ids, axis)), EXACT(take(a, wild, axis, {.mode = OutOfRange::clip})),
      EXACT(take(a, wild, axis, {.mode = OutOfRange::fill, .fill_value = 1})),
      EXACT(take(a, index % a.shape(axis), axis)), EXACT(a(index % a.shape(0))),
      EXACT(take(a, arange(a.shape(axis) / few), axis)),
      EXACT(take_along_axis(a, argmax(twin, axis, keepdims), axis)),
      EXACT(take_along_axis(a, argsort(twin, axis), axis)),
      EXACT(At(a, slices).set(part)), EXACT(At(a, slices).set(few)), ROUNDS(At(a, slices).add(part)),
      EXACT(At(a, slices).set(flip(At(a, slices).get()))), EXACT(At(a, slices).max(part)),
      EXACT(a.at(index % a.shape(0)).set(twin(0))), EXACT(a.at(index % a.shape(0)).set(a(-1))),
      ROUNDS(a.at(ellipsis, index % a.shape(-1)).add(a(ellipsis, 0))),
      EXACT(moveaxis(a, axis, 0).at(ids).set(moveaxis(twin, axis, 0)(flip(ids)))),
      ROUNDS(moveaxis(a, axis, 0).at(ids).add(moveaxis(twin, axis, 0)(flip(ids)))),
      ROUNDS(moveaxis(a, axis, -1).at(ellipsis, ids).multiply(take(moveaxis(twin, axis, -1), ids, -1))),
      EXACT(moveaxis(a, axis, 0).at(ids).min(moveaxis(twin, axis, 0)(flip(ids)))),
      ROUNDS(moveaxis(a, axis, -1).at(ellipsis, wild).add(few, {.mode = OutOfRange::drop})),
      EXACT(a.at(wild, wild).set(few, {.mode = OutOfRange::drop})),
      EXACT(a.at(wild, ellipsis, flip(wild)).get({.mode = OutOfRange::clip})),
      ROUNDS(segment_sum(a, arange(a.shape(0)) % few, few)),
      EXACT(one_hot(ids, a.shape(axis), a.dtype())), EXACT(searchsorted(sort(ravel(any)), a)),
      EXACT(flatnonzero(a > b, {.size = few + 2}))}};
}

Family products() {
  return {8, {
      ROUNDS(matmul(a, right)), ROUNDS(matmul(a, right)), ROUNDS(relu(matmul(a, right) + 1)),
      ROUNDS(matmul(matrix_transpose(right), matrix_transpose(a))),
      ROUNDS(matmul(matrix_transpose(a), twin)), ROUNDS(matmul(a, matrix_transpose(twin))),
      ROUNDS(matmul(matmul(a, right), matrix_transpose(right)) + twin),
      ROUNDS(vecdot(a, twin, axis)), ROUNDS(einsum("...ij,...kj,jl->...li", a, twin, right)),
      ROUNDS(conv(a, taps, {.strides = few, .padding = flag ? "SAME" : "VALID"})),
      ROUNDS(conv(a, taps, {.padding = 1, .dilation = few, .input_dilation = flag ? 2 : 1})),
      ROUNDS(grad([&](Array k) { return sum(sin(conv(a, k, {.strides = few, .padding = 1}))); })(taps)),
      EXACT(max_pool(a, few, {.strides = flag ? 1 : 2})),
      ROUNDS(avg_pool(a, 2, {.strides = few, .padding = "SAME"}))}};
}

Family factorisations() {
  return {2, {
      ROUNDS(linalg::cholesky(spd)), ROUNDS(linalg::solve(spd, a)), ROUNDS(linalg::inv(spd)),
      ROUNDS(linalg::solve_triangular(spd, a, {.trans = few == 1, .lower = flag})),
      ROUNDS(linalg::lu(flip(spd, -1)).u), ROUNDS(linalg::det(spd)), ROUNDS(linalg::pinv(spd)),
      ROUNDS(linalg::slogdet(spd).logabsdet), ROUNDS(abs(linalg::qr(spd).r)),
      ROUNDS(linalg::eigvalsh(spd)), ROUNDS(linalg::svdvals(spd)), ROUNDS(linalg::expm(-spd))}};
}

Arrays with(Arrays list, const Array& last) {
  list.push_back(last);
  return list;
}

Arrays repeated(const Function& body, Arrays carries, int count) {
  for (int i = 0; i < count; ++i) carries = body(with(carries, scalar(i, i32)));
  return carries;
}

Arrays scanned(const Function& body, Arrays carries, const Array& xs, bool is_reverse) {
  Arrays ys(xs.shape(0));
  for (std::size_t i = 0; i < ys.size(); ++i) {
    const std::size_t at = is_reverse ? ys.size() - 1 - i : i;
    carries = body(with(carries, xs(at)));
    ys[at] = carries.back();
    carries.pop_back();
  }
  return with(carries, stack(ys));
}

Arrays lane_by_lane(const Function& body, const Arrays& batch, std::int64_t in, std::int64_t out) {
  std::vector<Arrays> columns;
  for (std::int64_t lane = 0; lane < batch[0].shape(in); ++lane) {
    Arrays slices;
    for (const Array& x : batch) slices.push_back(moveaxis(x, in, 0)(lane));
    const Arrays results = body(slices);
    columns.resize(results.size());
    for (std::size_t k = 0; k < results.size(); ++k) columns[k].push_back(results[k]);
  }
  Arrays stacked;
  for (const Arrays& column : columns) stacked.push_back(stack(column, out));
  return stacked;
}

Family control() {
  return {8, {
      {EXPRESSION(fori_loop(0, few, [&](Array i, Arrays in) { in.push_back(i.astype(i32)); return body(in); }, carries, {.checkpoint = flag})),
       false, Form::loop, BODY(return repeated(body, carries, few))},
      {EXPRESSION(fori_loop(0, index % 4, [&](Array i, Arrays in) { in.push_back(i.astype(i32)); return body(in); }, carries, {.checkpoint = flag})),
       false, Form::loop, BODY(return repeated(body, carries, (index % 4).item<int>()))},
      {EXPRESSION(while_loop([](std::pair<Array, Arrays> s) { return s.first < 3 && cotan::any(s.second[0] < 0.3); },
                             [&](std::pair<Array, Arrays> s) { s.second.push_back(s.first); return std::pair{s.first + 1, body(s.second)}; },
                             std::pair{scalar(0, i32), carries}, {.checkpoint = flag}).second),
       false, Form::loop,
       BODY(Arrays s = carries; for (int i = 0; i < 3 && cotan::any(s[0] < 0.3); ++i) s = body(with(s, scalar(i, i32))); return s)},
      {EXPRESSION([](auto r) { r.first.push_back(r.second); return r.first; }(
           scan([&](Arrays in, Array x) { in.push_back(x); in = body(in); x = in.back(); in.pop_back(); return std::pair{in, x}; },
                carries, a, {.reverse = flag, .checkpoint = few == 1}))),
       false, Form::scan, BODY(return scanned(body, carries, a, flag))},
      {EXPRESSION(cond(cotan::any(a > 1), [&](Arrays in) { return body(in); }, [&](Arrays in) { return second(in); }, carries)),
       false, Form::branch, BODY(return cotan::any(a > 1) ? body(carries) : second(carries))},
      {EXPRESSION(switch_(index % 3, [&] { return body(carries); }, [&] { return carries; }, [&] { return second(carries); })),
       false, Form::branch,
       BODY(const int way = (index % 3).item<int>(); return way == 0 ? body(carries) : way == 1 ? carries : second(carries))}}};
}

Family transforms() {
  const Operation gradient{EXPRESSION(grad([&](Arrays in) { return sum(sin(body(in)[0])); })(carries)), true, Form::derivative};
  return {10, {
      gradient, gradient,
      {EXPRESSION([&](auto pair) { return pair.second(cos(pair.second(pair.first)[0])); }(
           vjp([&](Arrays in) { return (in[0] * sum(sin(body(in)[0]))).astype(in[0].dtype()); }, carries))), true, Form::derivative},
      {EXPRESSION(jvp([&](Arrays in) { return sin(body(in)[0]); }, carries, carries).second), true, Form::derivative},
      {EXPRESSION(vmap([&](Arrays in) { return body(in); }, {.in = axis, .out = flag ? -1 : 0})(carries)),
       false, Form::lanes, BODY(return lane_by_lane(body, carries, axis, flag ? -1 : 0))},
      {EXPRESSION(vmap([&](Arrays in) { return body(in); }, {.in = axis})(carries)),
       false, Form::lanes, BODY(return lane_by_lane(body, carries, axis, 0))},
      {EXPRESSION(vmap([&](Arrays in) { return body(in); }, {.in = axis, .chunk = few})(carries)),
       false, Form::lanes, BODY(return lane_by_lane(body, carries, axis, 0))},
      {EXPRESSION(jit([&](Arrays in) { return body(in); })(carries)), false, Form::call, BODY(return body(carries))},
      {EXPRESSION(checkpoint([&](Arrays in) { return body(in); })(carries)), false, Form::call, BODY(return body(carries))}}};
}
// clang-format on

bool is_in_identifier(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

}  // namespace

const std::vector<Family>& families() {
  static const std::vector<Family> all{arithmetic(),     jumps(),      functions(), special(),
                                       views(),          reductions(), indexing(),  products(),
                                       factorisations(), control(),    transforms()};
  return all;
}

const Adapters& adapters() {
  static const Operation converted = ROUNDS(a.astype(type));
  static const Operation folded_into = ROUNDS((a + sum(any)).astype(a.dtype()));
  static const Operation as_index = EXACT(sum(a > 0).astype(i32));
  static const Operation as_spd =
      ROUNDS(matmul(tanh(a), matrix_transpose(tanh(a))) / (a.shape(-1) + 1) +
             eye(a.shape(-2), tanh(a).dtype()));
  static const Adapters all{converted, folded_into, as_index, as_spd};
  return all;
}

std::string respelled(std::string_view text,
                      const std::function<std::string(std::string_view)>& spell) {
  std::string result;
  for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
    while (end < text.size() && is_in_identifier(text[end])) ++end;
    const bool is_free = end > at && (at == 0 || (text[at - 1] != '.' && text[at - 1] != ':'));
    end = std::max(end, at + 1);
    const std::string_view token = text.substr(at, end - at);
    result += is_free ? spell(token) : token;
  }
  return result;
}

bool Operation::names(std::string_view name) const {
  for (std::size_t at = 0; (at = text.find(name, at)) != text.npos; ++at) {
    const char before = at == 0 ? ' ' : text[at - 1];
    const char after = at + name.size() == text.size() ? ' ' : text[at + name.size()];
    if (!is_in_identifier(before) && !is_in_identifier(after) && before != '.' && before != ':')
      return true;
  }
  return false;
}

}  // namespace cotan::test::fuzz
