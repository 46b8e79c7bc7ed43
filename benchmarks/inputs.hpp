// The inputs of the workloads, as peers/workloads.py defines them.
#pragma once

#include <cotan/cotan.hpp>

#include <cmath>

// Their values depend on the order in which they are asked for.
class Inputs {
 public:
  explicit Inputs(cotan::DType dtype = cotan::f32) : dtype_(dtype) {}

  cotan::Array next(const cotan::Shape& shape, double scale = 1) {
    ++number_;
    return dtype_ == cotan::f32 ? make<float>(shape, scale) : make<double>(shape, scale);
  }

 private:
  template <class T>
  [[nodiscard]] cotan::Array make(const cotan::Shape& shape, double scale) const {
    std::vector<T> values(shape.count().value());
    for (std::size_t k = 0; k < values.size(); ++k)
      values[k] = static_cast<T>(scale * std::sin(0.37 * static_cast<double>(k) + number_));
    // Scalars go to the device too, as the peers have it.
    return cotan::array(values, shape).to(cotan::default_device());
  }

  cotan::DType dtype_;
  int number_ = 0;
};
