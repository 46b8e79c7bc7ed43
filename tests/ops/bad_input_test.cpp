// Each misuse is an Error that gives the shapes or values and the caller's line, in every mode.
#include "support/modes.hpp"

namespace cotan::test {
namespace {

class BadInput : public testing::Test {
 protected:
  const Array matrix = ones({2, 3}), vector = ones({4}), integers = ones({4}, i32);
  const Array table = ones({77, 2});
};

TEST_F(BadInput, ShapesThatDoNotBroadcast) {
  expect_error(OP(a + b), {matrix, vector}, {"{2,3}", "{4}"});
  expect_error(OP(a < b), {matrix, vector}, {"{2,3}", "{4}"});
  expect_error(OP(logaddexp(a, b)), {matrix, vector}, {"{2,3}", "{4}"});
  expect_error(OP(where(a > 0, a, b)), {matrix, vector}, {"{2,3}", "{4}"});
  expect_error(OP(clip(a, 0, b)), {matrix, vector}, {"{2,3}", "{4}"});
  expect_error(OP(broadcast_to(a, {3})), {matrix}, {"{2,3}", "{3}"});
  expect_error(OP(full({2, 3}, a)), {vector}, {"{2,3}", "{4}"});
  expect_error(OP(a.at(0).set(b)), {matrix, vector}, {"{3}", "{4}"});
  expect_error(OP(a({0, 1}, b)), {matrix, integers}, {"{2}", "{4}"});
}

TEST_F(BadInput, ProductsOfTheWrongShapes) {
  expect_error(OP(matmul(a, b)), {matrix, table}, {"f32{2,3}", "f32{77,2}"});
  expect_error(OP(matmul(a, b)), {matrix, vector}, {"f32{2,3}", "f32{4}"});
  expect_error(OP(matmul(a, b)), {ones({2, 1, 1}), ones({3, 1, 1})}, {"{2,1,1}", "{3,1,1}"});
  expect_error(OP(matmul(a, b)), {scalar(1.0), vector}, {"f32{}"});
  expect_error(OP(dot(a, b)), {matrix, vector}, {"f32{2,3}", "f32{4}"});
}

TEST_F(BadInput, RearrangementsThatDoNotFit) {
  expect_error(OP(reshape(a, {5})), {matrix}, {"{2,3}", "{5}"});
  expect_error(OP(a.reshape({4, -1})), {matrix}, {"{2,3}"});
  expect_error(OP(a.reshape({-1, -1})), {matrix}, {"-1"});
  expect_error(OP(a.reshape({0, -1})), {zeros({0})}, {"-1"});
  expect_error(OP(squeeze(a, 0)), {matrix}, {"{2,3}"});
  expect_error(OP(transpose(a, {0})), {matrix}, {"{2,3}"});
  expect_error(OP(matrix_transpose(a)), {vector}, {"{4}"});
  expect_error(OP(concatenate({a, b})), {matrix, table}, {"{2,3}", "{77,2}"});
  expect_error(OP(concatenate({a, b})), {matrix, vector}, {"{2,3}", "{4}"});
  expect_error(OP(stack({a, b})), {matrix, vector}, {"{2,3}", "{4}"});
  expect_error(OP(concatenate({})), {}, {"concatenate"});
  expect_error(OP(stack({})), {}, {"stack"});
}

TEST_F(BadInput, TheWrongDtype) {
  expect_error(OP(a & a), {vector}, {"f32"});
  expect_error(OP(~a), {vector}, {"f32"});
  expect_error(OP(left_shift(a, 1)), {vector}, {"f32"});
  expect_error(OP(a(b)), {matrix, vector}, {"f32"});
  expect_error(OP(bitcast_convert_type(a, f64)), {vector}, {"f32", "f64"});
  expect_error(OP(random::bits(random::key(0), {2}, f32)), {}, {"f32"});
  expect_error(OP(random::uniform(random::key(0), {2}, i32)), {}, {"i32"});
  expect_error(OP(random::normal(random::key(0), {2}, i32)), {}, {"i32"});
  expect_error(OP(random::key(a).words), {scalar(1.5)}, {"f32"});
  expect_error(OP(random::normal(Key{a})), {vector}, {"f32{4}"});
}

TEST_F(BadInput, AnAxisOutOfRange) {
  expect_error(OP(sum(a, 7)), {matrix}, {"7", "{2,3}"});
  expect_error(OP(max(a, -3)), {matrix}, {"-3", "{2,3}"});
  expect_error(OP(argmax(a, 7)), {matrix}, {"7", "{2,3}"});
  expect_error(OP(softmax(a, 7)), {matrix}, {"7", "{2,3}"});
  expect_error(OP(flip(a, 7)), {matrix}, {"7", "{2,3}"});
  expect_error(OP(swapaxes(a, 0, 7)), {matrix}, {"7", "{2,3}"});
  expect_error(OP(expand_dims(a, 7)), {matrix}, {"7"});
  expect_error(OP(concatenate({a, a}, 7)), {matrix}, {"7", "{2,3}"});
  expect_error(OP(sort(a, 7)), {matrix}, {"7", "{2,3}"});
  expect_error(OP(take(a, 0, 7)), {matrix}, {"7", "{2,3}"});
  expect_error(OP(a.shape(7)), {matrix}, {"7", "{2,3}"});
}

TEST_F(BadInput, AnAxisGivenTwice) {
  expect_error(OP(sum(a, {1, -1})), {matrix}, {"1"});
  expect_error(OP(transpose(a, {0, 0})), {matrix}, {"0"});
}

TEST_F(BadInput, AnIndexOutOfRange) {
  const Array indices = array({0, 1234, 1});
  expect_error(OP(a(77)), {table}, {"77"});
  expect_error(OP(a(-78)), {table}, {"-78", "77"});
  expect_error(OP(a({0, 1234})), {table}, {"1234", "77"});
  expect_error(OP(a(b)), {table, indices}, {"1234", "77"});
  expect_error(OP(a(b)), {table, 1234}, {"1234", "77"});
  expect_error(OP(a(b)), {table, scalar(1LL << 32, i64)}, {"4294967296", "77"});
  expect_error(OP(a(b)), {table, scalar(UINT64_MAX, u64)}, {"77"});
  expect_error(OP(a(b)), {zeros({0}), scalar(5)}, {"out of range", "size 0"});
  expect_error(OP(take(a, b, 0)), {table, indices}, {"1234", "77"});
  expect_error(OP(take_along_axis(a, b(all, none), 0)), {table, indices}, {"1234", "77"});
  expect_error(OP(a.at(b).set(0)), {table, indices}, {"1234", "77"});
  expect_error(OP(a.at(b, 0).add(1)), {table, indices}, {"1234", "77"});
}

TEST_F(BadInput, AMalformedIndex) {
  expect_error(OP(a(0, 0, 0)), {matrix}, {"{2,3}"});
  expect_error(OP(a(0)), {scalar(1.0)}, {"f32{}"});
  expect_error(OP(a(ellipsis, ellipsis)), {matrix}, {"ellipsis"});
  expect_error(OP(a(slice(0, 2, 0))), {matrix}, {"step"});
  expect_error(OP(take_along_axis(a, b, 0)), {matrix, integers}, {"{2,3}", "{4}"});
}

TEST_F(BadInput, ValuesWithNoResult) {
  expect_error(OP(pow(a, -2)), {integers}, {"negative"});
  expect_error(OP(pow(a, -a)), {integers}, {"negative"});
  expect_error(OP(argmin(a, 0)), {zeros({0, 3})}, {"{0,3}"});
  expect_error(OP(arange(0, 5, 0)), {}, {"step"});
}

TEST_F(BadInput, DataThatDoesNotMatchItsShape) {
  expect_error(OP(array({{1, 2}, {3}})), {}, {});
  expect_error(OP(array(std::vector<float>(7), {2, 3})), {}, {"7", "{2,3}"});
  expect_error(eager_interpreted, OP(a.item<float>()), {matrix}, {"{2,3}"});
}

TEST_F(BadInput, ASizeThatIsNegativeOrOverflows) {
  expect_error(OP(zeros({2, -3})), {}, {"-3"});
  expect_error(OP(eye(-3)), {}, {"-3"});
  expect_error(OP(zeros({1LL << 40, 1LL << 40})), {}, {"size"});
  expect_error(OP(broadcast_to(a, {1LL << 40, 1LL << 40, 4})), {vector}, {"size"});
}

TEST_F(BadInput, ASizeThatDoesNotFitInMemory) {
  const Op beyond_any_address_space = OP(full({1LL << 56}, a));
  for (const Mode& mode : every_mode)
    EXPECT_THROW(mode.run(as_function(beyond_any_address_space), {scalar(1.0)}), Error)
        << mode.name;
  expect_error(eager_native, OP(zeros({1LL << 56})), {}, {"memory"});
}

TEST_F(BadInput, AnEmptyHandle) {
  expect_error(OP(a + b), {matrix}, {"empty"});
  expect_error(OP(exp(a)), {}, {"empty"});
  expect_error(OP(sum(a)), {}, {"empty"});
  expect_error(OP(matmul(a, b)), {matrix}, {"empty"});
  expect_error(OP(concatenate({a, b})), {matrix}, {"empty"});
  expect_error(OP(a(0)), {}, {"empty"});
  expect_error(OP(a(b)), {matrix}, {"empty"});
  expect_error(OP(a.at(0).set(b)), {matrix}, {"empty"});
  expect_error(OP(a.ndim()), {}, {"empty"});
  expect_error(OP(a.item<float>()), {}, {"empty"});
  expect_error(OP(random::normal(Key{})), {}, {"empty"});
}

}  // namespace
}  // namespace cotan::test
