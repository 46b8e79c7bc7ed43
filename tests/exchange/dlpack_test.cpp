// Borrowed memory, and DLPack tensors that are made by hand. dlpack_peers.py has real ones.
#include "io/scratch.hpp"

#include <cotan/dlpack.hpp>

namespace cotan::test {
namespace {

TEST(Borrow, ReadsInPlaceAndNeverWrites) {
  auto numbers = std::make_shared<std::vector<double>>(1000, 2.0);
  const std::weak_ptr<const void> owner = numbers;
  const double* const data = numbers->data();
  {
    const Array borrowed = borrow(row_major(data, {10, 100}), std::move(numbers));
    EXPECT_EQ(detail::lend(borrowed).data, data);
    const auto doubled = jit([](const Array& x) { return x * 2; });
    EXPECT_EQ(doubled(borrow(std::span(data, 1000)))(5).item<double>(), 4);
    EXPECT_EQ((borrow(std::span(data, 1000)) + 1)(5).item<double>(), 3);
    EXPECT_EQ(sum(borrowed).item<double>(), 2000);
    EXPECT_FALSE(owner.expired());
    EXPECT_ERROR(borrow(column_major(data, {10, 100})), "dense, row-major");
  }
  EXPECT_TRUE(owner.expired());
}

class DlPack : public testing::Test {
 protected:
  float numbers[7] = {0, 1, 2, 3, 4, 5, 6};
  std::int64_t shape[2] = {2, 3}, strides[2] = {1, 2};
  int deletions = 0;
  DLManagedTensor managed{
      {numbers, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, nullptr, sizeof(float)},
      &deletions,
      [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
};

TEST_F(DlPack, TheDeleterWaitsForTheLastUser) {
  DLManagedTensor* const back = to_dlpack(from_dlpack(&managed).reshape({6}));
  EXPECT_EQ(back->dl_tensor.data, numbers + 1);
  EXPECT_EQ(back->dl_tensor.shape[0], 6);
  EXPECT_EQ(deletions, 0);
  back->deleter(back);
  EXPECT_EQ(deletions, 1);
}

TEST_F(DlPack, OtherLayoutsAreCopied) {
  managed.dl_tensor.strides = strides;
  EXPECT_TRUE(matches(to_host(from_dlpack(&managed)), {f32, {2, 3}, {1, 3, 5, 2, 4, 6}}));
  EXPECT_EQ(deletions, 1);
}

TEST_F(DlPack, AnyByteButZeroIsTrue) {
  std::uint8_t mask[] = {255, 0, 1, 2, 0, 0};
  managed.dl_tensor = {mask, {kDLCPU, 0}, 2, {6, 8, 1}, shape, nullptr, 0};
  EXPECT_EQ(sum(from_dlpack(&managed)).item<int>(), 3);
  managed.dl_tensor.strides = strides;
  EXPECT_EQ(sum(from_dlpack(&managed)).item<int>(), 3);
  EXPECT_EQ(mask[0], 255);
}

TEST_F(DlPack, ABadTensorIsAnErrorAndIsDeletedOnce) {
  const DLTensor good = managed.dl_tensor;
  const auto expect_refusal = [&](const char* part) {
    deletions = 0;
    EXPECT_ERROR(from_dlpack(&managed), part);
    EXPECT_EQ(deletions, 1) << part;
    managed.dl_tensor = good;
  };
  managed.dl_tensor.dtype = {kDLComplex, 64, 1};
  expect_refusal("no dtype");
  managed.dl_tensor.dtype.lanes = 4;
  expect_refusal("4 lanes");
  managed.dl_tensor.device = {kDLMetal, 0};
  expect_refusal("device of type 8");
  managed.dl_tensor.device = {kDLCUDA, 99};
  expect_refusal("cuda");
  managed.dl_tensor.ndim = -1;
  expect_refusal("no valid shape");
  managed.dl_tensor.byte_offset = 1;
  expect_refusal("not aligned");
  managed.dl_tensor.data = nullptr;
  expect_refusal("null");
  shape[0] = -2;
  expect_refusal("-2");
}

}  // namespace
}  // namespace cotan::test
