// What a training loop needs besides a model: batches of the data, and a sign of life.
#pragma once

#include <cotan/index.hpp>
#include <cotan/random.hpp>
#include <cotan/tree.hpp>

namespace cotan {
namespace nn {

struct BatchOptions {
  detail::NamedOnly named_only = {};
  std::optional<Key> shuffle = {};  // use another for each epoch
  bool drop_last = false;           // a short last batch, for which `jit` may compile again
};

/// The positions below `count`, shuffled, as a row for each full batch. It works under `jit`.
Array shuffled_batches(const Key& key, std::int64_t count, std::int64_t batch_size,
                       Location location = Location::current());

}  // namespace nn

namespace detail {

/// A visitor that only holds that each Tensor of a tree may have any number of rows.
struct AnyRows : Filler {
  template <Leaf T>
    requires requires { T::extents; }
  bool claim(const T& /*tensor*/, const Path& /*path*/) {
    static_assert(T::extents.at[0].is_named(),
                  "cotan: a Tensor in Batches needs a name as its first dimension");
    return true;
  }
  void leaf(const Array& /*array*/, const Path& /*path*/) {}
};

class BatchOrder {
 public:
  BatchOrder(std::span<const Array> data, std::int64_t batch_size, const nn::BatchOptions& options,
             Location location);

  [[nodiscard]] std::int64_t count() const { return count_; }
  Array positions(std::int64_t batch) const;

 private:
  Array order_;
  std::int64_t batch_size_, count_;
};

}  // namespace detail

namespace nn {

/// One pass over a tree of arrays, each with an example in each row:
/// `for (auto [x, y] : Batches(std::pair{images, labels}, 128, {.shuffle = key}))`.
template <class Tree>
class Batches {
 public:
  Batches(Tree data, std::int64_t batch_size, const BatchOptions& options = {},
          Location location = Location::current())
      : data_(std::move(data)), order_(tree_leaves(data_), batch_size, options, location) {
    detail::AnyRows check{};
    detail::walk<detail::Role::any>(data_, check, {});
  }

  [[nodiscard]] std::int64_t size() const { return order_.count(); }
  [[nodiscard]] Tree operator[](std::int64_t batch) const {
    const Array positions = order_.positions(batch);
    return tree_map([&](const Array& x) { return x.at(positions).get({.mode = OutOfRange::clip}); },
                    data_);
  }

  struct Iterator {
    const Batches* batches;
    std::int64_t position;

    Tree operator*() const { return (*batches)[position]; }
    Iterator& operator++() { return ++position, *this; }
    friend bool operator==(const Iterator&, const Iterator&) = default;
  };
  [[nodiscard]] Iterator begin() const { return {this, 0}; }
  [[nodiscard]] Iterator end() const { return {this, size()}; }

 private:
  Tree data_;
  detail::BatchOrder order_;
};

struct ProgressOptions {
  detail::NamedOnly named_only = {};
  std::string title = {};
  int descriptor = 2;  // standard error
};

/// A bar that is redrawn ten times a second, and erased at its end. Unless its output is a
/// terminal, it writes nothing.
class ProgressBar {
 public:
  explicit ProgressBar(std::int64_t steps, ProgressOptions options = {});
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// Counts a step. A scalar `loss` is read only when it is drawn, as that waits for a GPU.
  void advance(const Array& loss = {});

 private:
  ProgressOptions options_;
  bool is_shown_;
  std::int64_t steps_, done_ = 0;
  double started_, drawn_;  // in seconds
};

}  // namespace nn
}  // namespace cotan
