// From a picture's file to the model's input.
#pragma once

#include "model.hpp"

namespace resnet {

// A JPEG, PNG, BMP or PPM file, as u8 by row, column and colour.
cotan::Array read_picture(const std::filesystem::path& path);
// Its middle, scaled and normalised as the model's training pictures were.
Image prepare(const cotan::Array& picture);

}  // namespace resnet
