// What the evals share with the protocol. An eval turns the name of a function and its input into a
// Task, which main.cpp compiles, times and answers.
#pragma once

#include <cotan/cotan.hpp>

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gradbench {

namespace ct = cotan;
using ct::all;
using ct::Array;
using ct::none;
using ct::slice;

/// The numeric fields of a message's input, in f64. One of a nested object is named like
/// `data.points`, and an input that is a bare number has the empty name.
struct Input {
  std::map<std::string, Array> fields;

  [[nodiscard]] Array operator[](const std::string& name) const;
  [[nodiscard]] Array indices(const std::string& name) const;
  /// A whole number that is at least 1.
  [[nodiscard]] int count(const std::string& name) const;
};

using Results = std::vector<Array>;

/// A number, or nested lists of them.
std::string to_json(const Array& array);
/// An object, from the JSON of its fields.
std::string json_object(const std::map<std::string, std::string>& fields);

struct Task {
  /// `f(arguments...)` is what is timed. Every array in it is an argument, so that the compiler
  /// cannot do the work ahead.
  template <class F, class... Arguments>
  explicit Task(F f, const Arguments&... arguments)
      : inputs(ct::tree_leaves(std::tuple(arguments...))),
        compile([=](const ct::CompileOptions& options) -> ct::Executable {
          return ct::jit(f).compile(arguments..., options);
        }) {}

  std::vector<Array> inputs;
  std::function<ct::Executable(const ct::CompileOptions&)> compile;
  /// The JSON of the answer, from the leaves of the result.
  std::function<std::string(const Results&)> answer = [](const Results& results) {
    return to_json(results[0]);
  };
};

[[noreturn]] void unknown_function(std::string_view function);

using Eval = Task(std::string_view function, const Input& input);
Eval ba, det, gmm, hello, ht, kmeans, llsq, lse, lstm, ode, particle, saddle;

}  // namespace gradbench
