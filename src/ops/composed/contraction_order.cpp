#include "ops/composed/contraction_order.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <tuple>

namespace cotan::detail {
namespace {

// The search tries 3^n / 2 ways to join two groups.
constexpr std::size_t most_searched = 10;

double volume(const Network& network, const LabelSet& labels) {
  double product = 1;
  for (const auto& [label, size] : network.sizes)
    if (labels[label]) product *= size;
  return product;
}

// Finds the best way to multiply each group of operands from those of its subgroups.
class Search {
 public:
  explicit Search(const Network& network) : best_(std::size_t{1} << network.operands.size()) {
    const Group everything = best_.size() - 1;
    std::vector<LabelSet> held(best_.size());
    for (Group group = 1; group <= everything; ++group)
      held[group] = held[group & (group - 1)] | network.operands[std::countr_zero(group)];

    for (Group group = 1; group <= everything; ++group) {
      Product& product = best_[group];
      product.labels = held[group] & (network.output | held[everything ^ group]);
      if (std::has_single_bit(group)) pending_.push_back(group);
      for (Group part = group & (group - 1); part > (group ^ part); part = group & (part - 1)) {
        const Product &a = best_[part], &b = best_[group ^ part];
        const double cost = a.cost + b.cost + volume(network, a.labels | b.labels);
        if (product.part == 0 || cost < product.cost) product = {product.labels, cost, part};
      }
    }
    path.multiplies = best_.back().cost;
    add_steps(everything);
  }

  EinsumPath path;

 private:
  using Group = std::size_t;  // a bit for each operand
  struct Product {
    LabelSet labels;
    double cost = 0;
    Group part = 0;  // one of its two factors
  };

  void add_steps(Group group) {
    if (std::has_single_bit(group)) return;
    const Group second = best_[group].part, first = group ^ second;
    add_steps(first);
    add_steps(second);
    const std::size_t i = std::ranges::find(pending_, first) - pending_.begin(),
                      j = std::ranges::find(pending_, second) - pending_.begin();
    path.steps.emplace_back(std::min(i, j), std::max(i, j));
    std::erase_if(pending_, [&](Group other) { return (other & group) != 0; });
    pending_.push_back(group);
  }

  std::vector<Product> best_;
  std::vector<Group> pending_;  // the list that the steps refer to
};

// Each step takes the pair that frees the most memory. Outer products come last.
EinsumPath greedy_order(const Network& network) {
  EinsumPath path;
  for (std::vector<LabelSet> pending = network.operands; pending.size() > 1;) {
    LabelSet once = network.output, twice, thrice;  // at least so often
    for (const LabelSet& labels : pending) {
      thrice |= twice & labels;
      twice |= once & labels;
      once |= labels;
    }
    for (LabelSet& labels : pending) labels &= twice;
    const auto product_of = [&](const LabelSet& a, const LabelSet& b) {
      return (a ^ b) | (a & b & thrice);
    };

    std::optional<std::tuple<bool, double, double, std::size_t, std::size_t>> best;
    for (std::size_t j = 1; j < pending.size(); ++j)
      for (std::size_t i = 0; i < j; ++i) {
        const LabelSet &a = pending[i], &b = pending[j];
        const double growth =
            volume(network, product_of(a, b)) - volume(network, a) - volume(network, b);
        const std::tuple choice{(a & b).none(), growth, volume(network, a | b), i, j};
        if (!best || choice < *best) best = choice;
      }

    const auto [is_outer, growth, cost, i, j] = *best;
    path.steps.emplace_back(i, j);
    path.multiplies += cost;
    pending.push_back(product_of(pending[i], pending[j]));
    for (const std::size_t used : {j, i})
      pending.erase(pending.begin() + static_cast<std::ptrdiff_t>(used));
  }
  return path;
}

}  // namespace

EinsumPath contraction_order(const Network& network) {
  return network.operands.size() <= most_searched ? Search(network).path : greedy_order(network);
}

}  // namespace cotan::detail
