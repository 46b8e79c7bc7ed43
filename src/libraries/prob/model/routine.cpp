#include "libraries/prob/model/routine.hpp"

#include "libraries/prob/model/data_work.hpp"

namespace cotan::prob::impl {

bool Routine::try_run(Inputs inputs, Outputs outputs) {
  if (has_one_path_.load(std::memory_order_acquire)) {
    paths_[0].program.run(inputs, outputs, Location());
    return true;
  }
  const std::lock_guard lock(mutex_);
  const Path* path = find(inputs);
  if (path != nullptr) path->program.run(inputs, outputs, Location());
  return path != nullptr;
}

void Routine::run(Inputs inputs, Outputs outputs) {
  if (try_run(inputs, outputs)) return;
  List arrays;
  for (const Input& input : inputs)
    arrays.push_back(array(
        std::span(static_cast<const double*>(input.data), static_cast<std::size_t>(input.count))));

  const std::lock_guard lock(mutex_);
  if (find(inputs) == nullptr && paths_.size() < limits_.paths) {
    paths_.push_back(trace(arrays));
    has_one_path_.store(!paths_[0].guard, std::memory_order_release);
  }
  if (const Path* path = find(inputs)) return path->program.run(inputs, outputs, Location());
  const List results = apply(body_, arrays);
  for (std::size_t i = 0; i < results.size(); ++i)
    std::ranges::copy(results[i].to_vector<double>(),
                      static_cast<double*>(outputs.begin()[i].data));
}

// A guard may also fail outright, by an index that only its own path makes valid.
const Routine::Path* Routine::find(Inputs inputs) {
  const auto found = std::ranges::find_if(paths_, [&](const Path& path) {
    bool holds = false;
    return !path.guard || (path.guard->try_run(inputs, {holds}) && holds);
  });
  return found == paths_.end() ? nullptr : &*found;
}

List Routine::apply(const Body& body, const List& inputs) const {
  List results = wrapper_ ? wrapper_(body, inputs) : body(inputs);
  for (Array& result : results) result = result.astype(f64);
  return results;
}

Routine::Path Routine::trace(const List& examples) const {
  const auto record = [&](FunctionRef<List(const List&)> f) {
    return detail::record_graph(examples, [&](std::span<const Array> inputs) {
      return detail::Arrays(f({inputs.begin(), inputs.end()}));
    });
  };
  bool has_reads = false;
  const Graph guarded = record([&](const List& inputs) {
    const detail::Assumptions assumptions(inputs, examples);
    List results = body_(inputs);
    Array holds = scalar(true);
    for (const auto& [recorded, value] : assumptions.reads())
      holds = holds && all(recorded == value);
    has_reads = !assumptions.reads().empty();
    results.push_back(holds);
    return results;
  });

  const auto compile = [&](FunctionRef<List(const List&)> f) {
    return Executable(without_data_work(record(f)), {.threads = limits_.threads}, Location());
  };
  const Body unguarded = [&](const List& inputs) {
    List results = guarded.evaluate(inputs, Location());
    results.pop_back();
    return results;
  };
  Path path{compile([&](const List& inputs) { return apply(unguarded, inputs); }), {}};
  if (has_reads)
    path.guard = compile(
        [&](const List& inputs) { return List{guarded.evaluate(inputs, Location()).back()}; });
  return path;
}

}  // namespace cotan::prob::impl
