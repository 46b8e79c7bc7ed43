// Chooses the order in which to multiply many tensors, two at a time.
#pragma once

#include <cotan/einsum.hpp>

#include <bitset>

namespace cotan::detail {

/// A label names an axis. It is a letter's code, or below 32 for an axis that `...` stands for.
inline constexpr std::size_t label_count = 128;
using LabelSet = std::bitset<label_count>;

struct Network {
  std::vector<LabelSet> operands;
  LabelSet output;
  std::vector<std::pair<std::size_t, double>> sizes;  // of each label in use
};

/// The fewest multiplications for up to ten operands, and a greedy choice for more.
EinsumPath contraction_order(const Network& network);

}  // namespace cotan::detail
