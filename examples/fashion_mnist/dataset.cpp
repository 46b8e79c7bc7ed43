#include "dataset.hpp"

#include "idx.hpp"

#include <fmt/core.h>

#include <string>

namespace fashion_mnist {
namespace {

namespace fs = std::filesystem;

IdxFile open_file(const fs::path& folder, const std::string& name) {
  for (const fs::path& path : {folder / name, folder / (name + ".gz")})
    if (std::error_code ignored; fs::is_regular_file(path, ignored)) return IdxFile(path);
  throw cotan::Error(
      fmt::format("there is no {0} or {0}.gz in {1}; install the package dataset-fashion-mnist, "
                  "or name the folder that holds the data",
                  name, folder.string()));
}

IdxFile check_images(IdxFile images) {
  const cotan::Shape& shape = images.shape();
  if (shape.size() != 3 || shape[0] == 0 || shape[1] != image_side || shape[2] != image_side)
    throw cotan::Error(fmt::format("{0} has shape {1}, not one or more images of {2} by {2} pixels",
                                   images.path().string(), to_string(shape), image_side));
  return images;
}

cotan::Array read_labels(const IdxFile& file, const IdxFile& images) {
  const cotan::Dim image_count = images.shape()[0];
  if (file.shape() != cotan::Shape{image_count})
    throw cotan::Error(fmt::format("{} has shape {}, not one label for each of the {} images in {}",
                                   file.path().string(), to_string(file.shape()),
                                   image_count.value(), images.path().string()));
  const cotan::Array labels = file.read().astype(cotan::i32);
  for (const int label : labels.to_vector<int>())
    if (label >= class_count)
      throw cotan::Error(fmt::format("{} holds the label {}, but there are only {} classes",
                                     file.path().string(), label, class_count));
  return labels;
}

// The training or the test set: checked, but with its images still on disk.
class Split {
 public:
  Split(const fs::path& folder, const std::string& name)
      : images_(check_images(open_file(folder, name + "-images-idx3-ubyte"))),
        labels_(read_labels(open_file(folder, name + "-labels-idx1-ubyte"), images_)) {}

  Examples load() const { return {images_.read().reshape({-1, pixel_count}), labels_}; }

 private:
  IdxFile images_;
  cotan::Array labels_;
};

}  // namespace

Dataset load_dataset(const fs::path& folder) {
  const Split train(folder, "train"), test(folder, "t10k");
  return {train.load(), test.load()};
}

}  // namespace fashion_mnist
