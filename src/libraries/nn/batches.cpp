#include "libraries/nn/checks.hpp"

#include <cotan/nn/training.hpp>

#include <algorithm>

namespace cotan {

using namespace detail::layers;

Array nn::shuffled_batches(const Key& key, std::int64_t count, std::int64_t batch_size,
                           Location location) {
  const detail::CallSite site(location);
  if (batch_size < 1 || count < batch_size)
    reject("{} examples make no batch of {}", count, batch_size);
  const DefaultDevice device(key.words);
  const std::int64_t batches = count / batch_size;
  return random::permutation(key, arange(count))(slice(0, batches * batch_size))
      .reshape({batches, batch_size});
}

detail::BatchOrder::BatchOrder(std::span<const Array> data, std::int64_t batch_size,
                               const nn::BatchOptions& options, Location location)
    : batch_size_(batch_size) {
  const CallSite site(location);
  if (data.empty() || batch_size < 1) reject("Batches needs some arrays, and a size of at least 1");
  for (const Array& each : data)
    if (each.ndim() == 0 || each.shape(0) != data[0].shape(0))
      reject("Batches needs arrays with a row for each example, not {} and {}", type_of(data[0]),
             type_of(each));
  const DefaultDevice device(data);
  const std::int64_t examples = data[0].shape(0);
  order_ = arange(examples);
  if (options.shuffle)
    order_ = random::permutation(device_put(*options.shuffle, default_device()), order_);
  count_ = examples / batch_size + (!options.drop_last && examples % batch_size != 0 ? 1 : 0);
}

Array detail::BatchOrder::positions(std::int64_t batch) const {
  if (batch < 0 || batch >= count_)
    reject("batch {} is out of range for {} batches", batch, count_);
  const std::int64_t first = batch * batch_size_;
  return order_(slice(first, first + std::min(batch_size_, order_.size().value() - first)));
}

}  // namespace cotan
