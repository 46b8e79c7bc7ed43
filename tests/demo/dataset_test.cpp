#include "fashion_mnist/dataset.hpp"

#include <cotan/cotan.hpp>

#include <gtest/gtest.h>
#include <unistd.h>
#include <zlib.h>

#include <fstream>
#include <string>

namespace fashion_mnist {
namespace {

namespace fs = std::filesystem;

const std::string train_images = "train-images-idx3-ubyte",
                  train_labels = "train-labels-idx1-ubyte";
const std::string test_images = "t10k-images-idx3-ubyte", test_labels = "t10k-labels-idx1-ubyte";

std::string header(std::initializer_list<std::uint32_t> sizes) {
  std::string bytes{0, 0, 8, static_cast<char>(sizes.size())};
  for (const std::uint32_t size : sizes)
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(size >> shift);
  return bytes;
}

std::string images(std::uint32_t count) {
  std::string bytes = header({count, image_side, image_side});
  for (std::uint32_t i = 0; i < count * pixel_count; ++i) bytes += static_cast<char>(i % 251);
  return bytes;
}

// Starts each test with a folder of sound, plain files.
class DatasetFiles : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directories(folder);
    write(train_images, images(3));
    write(train_labels, header({3}) + std::string{9, 0, 4});
    write(test_images, images(1));
    write(test_labels, header({1}) + std::string{7});
  }
  void TearDown() override { fs::remove_all(folder); }

  void write(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder / name, std::ios::binary) << bytes;
  }

  // Replaces the plain file, and gives the path of the new one.
  fs::path write_gzipped(const std::string& name, const std::string& bytes) const {
    fs::remove(folder / name);
    const fs::path path = folder / (name + ".gz");
    gzFile file = gzopen(path.c_str(), "wb");
    gzfwrite(bytes.data(), 1, bytes.size(), file);
    gzclose(file);
    return path;
  }

  void expect_contents() const {
    const Dataset data = load_dataset(folder);
    EXPECT_EQ(data.train.images.shape(), (cotan::Shape{3, pixel_count}));
    EXPECT_EQ(data.train.images.dtype(), cotan::u8);
    EXPECT_EQ(data.train.images(2, 5).item<int>(), (2 * pixel_count + 5) % 251);
    EXPECT_EQ(data.train.labels.to_vector<int>(), (std::vector{9, 0, 4}));
    EXPECT_EQ(data.test.images.shape(), (cotan::Shape{1, pixel_count}));
    EXPECT_EQ(data.test.labels.item<int>(), 7);
  }

  void expect_refusal(const std::string& name, const std::string& cause) const {
    try {
      load_dataset(folder);
      ADD_FAILURE() << "expected an error that says: " << cause;
    } catch (const cotan::Error& error) {
      const std::string message = error.what();
      EXPECT_NE(message.find(name), std::string::npos) << message;
      EXPECT_NE(message.find(cause), std::string::npos) << message;
    }
  }

  const fs::path folder = fs::temp_directory_path() / ("cotan-dataset-" + std::to_string(getpid()));
};

TEST_F(DatasetFiles, LoadWhenPlain) { expect_contents(); }

TEST_F(DatasetFiles, LoadWhenGzipped) {
  write_gzipped(train_images, images(3));
  expect_contents();
}

TEST_F(DatasetFiles, MissingFileOrFolderNamesThePackage) {
  fs::remove(folder / test_labels);
  expect_refusal(test_labels, "dataset-fashion-mnist");
  fs::remove_all(folder);
  expect_refusal(folder.string(), "dataset-fashion-mnist");
}

TEST_F(DatasetFiles, PlainFileCutAnywhereIsTruncated) {
  for (const std::size_t length : {0, 3, 4, 15, 16, 16 + 3 * pixel_count - 1}) {
    write(train_images, images(3).substr(0, length));
    expect_refusal(train_images, "truncated");
  }
  write(train_images, images(3));
  expect_contents();
}

TEST_F(DatasetFiles, GzipCutAnywhereIsTruncated) {
  const fs::path path = write_gzipped(train_images, images(3));
  while (!fs::is_empty(path)) {
    fs::resize_file(path, fs::file_size(path) - 1);
    expect_refusal(train_images, "truncated");
  }
}

TEST_F(DatasetFiles, GzipWithAWrongChecksumIsCorrupt) {
  std::fstream(write_gzipped(train_images, images(3))).seekp(-8, std::ios::end) << "oops";
  expect_refusal(train_images, "corrupt");
}

TEST_F(DatasetFiles, SurplusDataIsCorrupt) {
  write(test_images, images(1) + 'x');
  expect_refusal(test_images, "more data than its shape {1,28,28}");
}

TEST_F(DatasetFiles, OtherFormatsAreRefused) {
  write(train_images, "<html>Not found</html>");
  expect_refusal(train_images, "not an IDX file");
}

TEST_F(DatasetFiles, SizesInTheHeaderAreNotTakenOnTrust) {
  write_gzipped(train_images, header({4'000'000'000, image_side, image_side}));
  expect_refusal(train_images, "needs 3136000000000 bytes of data, but it has 0");
  write(train_images, header({1U << 31, 1U << 31, 4}));  // the product wraps to zero
  expect_refusal(train_images, "impossibly large");
}

TEST_F(DatasetFiles, ImagesMustHaveTheRightShape) {
  write(train_images, header({3, 2, 2}) + std::string(12, 0));
  expect_refusal(train_images, "{3,2,2}");
  write(train_images, header({3}) + std::string(3, 0));
  expect_refusal(train_images, "28 by 28");
  write(train_images, images(0));
  expect_refusal(train_images, "one or more");
}

TEST_F(DatasetFiles, LabelsMustMatchTheImages) {
  write(train_labels, header({2}) + std::string{1, 2});
  expect_refusal(train_labels, "one label for each of the 3 images");
  write(train_labels, header({3}) + std::string{1, 10, 2});
  expect_refusal(train_labels, "label 10");
}

}  // namespace
}  // namespace fashion_mnist
