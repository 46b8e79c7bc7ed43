// Sequential, and the layers with no weights that go in one.
#pragma once

#include <cotan/detail/layer.hpp>

namespace cotan {
namespace nn {

/// `x` with each element zeroed at this rate, and the rest scaled to keep its mean.
Array dropout(Operand x, const Key& key, double rate);

/// It drops elements only in a call that has a key.
struct Dropout {
  Static<double> rate = 0.5;

  template <detail::Leaf X>
  X operator()(const X& x) const {
    return x;
  }
  template <detail::Leaf X>
  X operator()(const X& x, const Key& key, Location at = Location::current()) const {
    return X(nn::dropout({x, at}, key, rate));
  }
};

/// Gives its input back.
struct Identity {
  template <detail::Leaf X>
  X operator()(const X& x) const {
    return x;
  }
};

/// Makes each example of a batch a vector.
struct Flatten {
  Array operator()(Operand x) const;
  template <Extent Batch, Extent... Ds>
    requires(!Ds.is_named() && ...)
  auto operator()(const Tensor<Batch, Ds...>& x, Location at = Location::current()) const {
    return Tensor<Batch, (Ds.size * ... * 1)>((*this)(Operand(x, at)), at);
  }
};

/// An elementwise function as a layer, such as `Activation<cotan::mish>`.
template <Array (*f)(Operand)>
struct Activation {
  template <detail::Leaf X>
  X operator()(const X& x, Location at = Location::current()) const {
    return X(f({x, at}));
  }
};

struct LeakyReLU {
  Static<double> negative_slope = 0.01;

  template <detail::Leaf X>
  X operator()(const X& x, Location at = Location::current()) const {
    return X(leaky_relu(Operand(x, at), negative_slope));
  }
};

/// `gelu` in its exact form, which is PyTorch's default, and in its tanh form.
Array gelu_exact(Operand x);
Array gelu_tanh(Operand x);

using ReLU = Activation<relu>;
using GELU = Activation<gelu_exact>;
using SiLU = Activation<silu>;
using Tanh = Activation<tanh>;
using Sigmoid = Activation<sigmoid>;

/// Layers that are applied in turn. In a file they are "0", "1" and so on.
template <class... Layers>
class Sequential {
 public:
  std::tuple<Layers...> layers;

  Sequential() = default;
  explicit Sequential(Layers... each) : layers(std::move(each)...) {}

  template <detail::Leaf X>
  auto operator()(const X& x) const {
    return infer<0>(x);
  }
  /// With dropout, and with each BatchNorm learning from the batch.
  template <detail::Leaf X>
  auto train(const X& x, const Key& key) {
    return train_from<0>(x, key);
  }

  auto fields() { return std::tie(layers); }
  static constexpr const char* field_names[] = {""};

 private:
  template <std::size_t I, class X>
  auto infer(const X& x) const {
    if constexpr (I == sizeof...(Layers))
      return x;
    else
      return infer<I + 1>(std::get<I>(layers)(x));
  }

  template <std::size_t I, class X>
  auto train_from(const X& x, const Key& key) {
    if constexpr (I == sizeof...(Layers))
      return x;
    else
      return train_from<I + 1>(train_one(std::get<I>(layers), x, random::fold_in(key, I)), key);
  }

  template <class Layer, class X>
  static auto train_one(Layer& layer, const X& x, const Key& key) {
    if constexpr (requires { layer.train(x, key); })
      return layer.train(x, key);
    else if constexpr (requires { layer.train(x); })
      return layer.train(x);
    else if constexpr (requires { layer(x, key); })
      return layer(x, key);
    else if constexpr (requires { layer(x, {.key = key}); })
      return layer(x, {.key = key});
    else
      return layer(x);
  }
};

}  // namespace nn
}  // namespace cotan
