// A random program, as data that can be run in several manners, printed and shrunk.
#pragma once

#include "fuzz/operations.hpp"

#include <map>

namespace cotan::test::fuzz {

/// Each value has its own number. A block may read those of the blocks around it.
using Id = std::size_t;

struct Block;

struct Step {
  const Operation* operation = nullptr;
  std::map<const Role*, Id> operands = {};
  Settings settings = {};
  std::string slices_text = {};
  std::vector<Id> carries = {}, results = {};
  std::vector<Block> regions;
};

struct Block {
  std::vector<Id> inputs, outputs;
  std::vector<Step> steps;
};

struct Program {
  bool has_wide_defaults = false;
  Block main;
  Arrays inputs;  // two may be one array
  Id id_count = 0;

  /// Whether an operation of it, at any depth, has this in its text.
  [[nodiscard]] bool mentions(std::string_view word) const;
};

Program generate(std::uint64_t seed);

/// As C++ statements.
std::string to_cpp(const Program& program);

/// A small program for which `fails` still holds.
Program shrink(Program program, const std::function<bool(const Program&)>& fails);

struct Manner {
  bool is_plain = false;  // loops, branches and vmap are plain C++
  /// If set, what goes into and comes out of each operation that rounds passes through it.
  std::function<Array(const Array&)> disturb = {};
  /// If set, it is shown each value.
  std::function<void(Id, const Array&)> watch = {};
};

Arrays run(const Program& program, const Arrays& inputs, const Manner& manner = {});
/// Reads its operands from `values`, by their numbers.
Arrays run(const Step& step, Arrays& values, const Manner& manner = {});

/// Calls `visit` on each step, at any depth, before those of its regions.
template <class AnyBlock, class Visit>
void for_each_step(AnyBlock& block, const Visit& visit) {
  for (auto& step : block.steps) {
    visit(step);
    for (auto& region : step.regions) for_each_step(region, visit);
  }
}

}  // namespace cotan::test::fuzz
