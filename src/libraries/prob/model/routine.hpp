// A function of vectors that runs a model, compiled once for each path through the model's C++.
#pragma once

#include "libraries/prob/common.hpp"

#include <atomic>
#include <mutex>

namespace cotan::prob::impl {

/// The body may read bools and integers that depend on its inputs. A path's program is then guarded
/// by another, which says whether they have the values that it was traced for.
class Routine {
 public:
  using Body = std::function<List(const List&)>;
  /// What is compiled in place of the body, such as its gradient.
  using Wrapper = std::function<List(const Body&, const List&)>;
  /// Each is a Vector or a double.
  using Inputs = std::initializer_list<Input>;
  using Outputs = std::initializer_list<Output>;

  struct Limits {
    int threads = 1;
    std::size_t paths = 16;  // any others run eagerly
  };

  Routine(Body body, Wrapper wrapper, Limits limits)
      : body_(std::move(body)), wrapper_(std::move(wrapper)), limits_(limits) {}

  /// False if these inputs take a path that it has not compiled.
  bool try_run(Inputs inputs, Outputs outputs);
  void run(Inputs inputs, Outputs outputs);

 private:
  struct Path {
    Executable program;
    std::optional<Executable> guard;
  };

  [[nodiscard]] const Path* find(Inputs inputs);
  [[nodiscard]] Path trace(const List& examples) const;
  [[nodiscard]] List apply(const Body& body, const List& inputs) const;

  Body body_;
  Wrapper wrapper_;
  Limits limits_;
  std::mutex mutex_;
  std::vector<Path> paths_;
  std::atomic<bool> has_one_path_ = false;  // and will never have another
};

}  // namespace cotan::prob::impl
