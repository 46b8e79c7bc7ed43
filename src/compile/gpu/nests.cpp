#include "compile/gpu/nests.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

// One thread does a row this short, whatever its loops are.
constexpr double short_row = 64;
// With fewer rows than this, each must be small enough for one block to finish soon.
constexpr double enough_rows = 64, longest_lone_row = 1 << 15;
// A sum across rows is kept in the teams' registers.
constexpr std::int64_t most_totals_across_rows = 8192;

class Fitter {
 public:
  Fitter(std::vector<Statement>& statements, const GpuTarget& target)
      : statements_(statements), target_(target) {}

  void add(Nest nest) {
    std::size_t depth = 1;
    const Nest& fork = first_fork(nest, depth);
    if (nest.inside.empty())
      fitted.push_back(std::move(nest));
    else if (is_innermost(fork))
      add_perfect(nest.members, depth);
    else if (suits_teams(fork, depth))
      fitted.push_back(std::move(nest));
    else
      add_each_branch(fork, depth);
  }

  std::vector<Nest> fitted;

 private:
  static bool is_leaf(const Nest& nest) { return nest.inside.empty(); }
  static bool is_innermost(const Nest& nest) { return std::ranges::all_of(nest.inside, is_leaf); }

  // The innermost loop that all members share. `depth` counts the loops down to it.
  static const Nest& first_fork(const Nest& nest, std::size_t& depth) {
    const Nest* fork = &nest;
    for (; fork->inside.size() == 1 && !is_leaf(fork->inside[0]); ++depth) fork = &fork->inside[0];
    return *fork;
  }

  // `depth` loops around these nests.
  static Nest wrapped(std::vector<Nest> inside, std::size_t depth) {
    std::vector<StatementId> members;
    for (const Nest& inner : inside)
      members.insert(members.end(), inner.members.begin(), inner.members.end());
    std::ranges::sort(members);
    Nest nest{members, std::move(inside)};
    while (--depth > 0) nest = {members, {std::move(nest)}};
    return nest;
  }

  void add_each_branch(const Nest& fork, std::size_t depth) {
    for (auto branch = fork.inside.begin(); branch != fork.inside.end();) {
      const auto end =
          is_leaf(*branch) ? std::find_if_not(branch, fork.inside.end(), is_leaf) : branch + 1;
      add(wrapped({branch, end}, depth));
      branch = end;
    }
  }

  // Reductions over different loops need different orders, and so a nest each. Nothing in the nest
  // reads them, so they can wait.
  void add_perfect(const std::vector<StatementId>& members, std::size_t depth) {
    const auto reduces = [&](StatementId id) { return statements_[id].outer_loops() < depth; };
    const auto first = std::ranges::find_if(members, reduces);
    const auto pattern = statements_[first != members.end() ? *first : members[0]].loops;
    std::vector<Nest> leaves;
    std::vector<StatementId> others;
    for (const StatementId id : members) {
      auto& loops = statements_[id].loops;
      if (reduces(id) && !std::ranges::equal(loops, pattern, {}, &Statement::Loop::reduces,
                                             &Statement::Loop::reduces)) {
        others.push_back(id);
        continue;
      }
      const auto natural = std::exchange(loops, {});
      for (const bool reducing : {false, true})
        for (std::size_t i = 0; i < depth; ++i)
          if (pattern[i].reduces == reducing) loops.push_back(natural[i]);
      leaves.push_back({{id}, {}});
    }
    fitted.push_back(wrapped(std::move(leaves), depth));
    if (!others.empty()) add_perfect(others, depth);
  }

  [[nodiscard]] double iterations(std::span<const Statement::Loop> loops) const {
    double count = 1;
    for (const Statement::Loop& loop : loops) count *= target_.typical(loop.extent);
    return count;
  }

  [[nodiscard]] bool suits_teams(const Nest& fork, std::size_t depth) const {
    const auto all_or_none = [](std::span<const Statement::Loop> loops) {
      return std::ranges::count(loops, true, &Statement::Loop::reduces) %
                 std::max<std::ptrdiff_t>(1, std::ssize(loops)) ==
             0;
    };
    double rows = 1, length = 1;
    bool passes_are_plain = true;
    for (const StatementId id : fork.members) {
      const Statement& member = statements_[id];
      const std::span<const Statement::Loop> loops = member.loops;
      if (!all_or_none(loops.first(depth))) return false;
      if (loops[0].reduces && (!all_or_none(loops.subspan(depth)) ||
                               !known_at_most(member.results_within(0), most_totals_across_rows)))
        return false;
      rows = iterations(loops.first(depth));
      length = std::max(length, iterations(loops.subspan(depth)));
      passes_are_plain &= all_or_none(loops.subspan(depth));
    }
    for (const Nest& pass : fork.inside) {
      std::size_t ignored = 0;
      passes_are_plain &= is_innermost(first_fork(pass, ignored));
    }
    return length <= short_row ||
           (passes_are_plain && (rows >= enough_rows || length <= longest_lone_row));
  }

  std::vector<Statement>& statements_;
  const GpuTarget& target_;
};

}  // namespace

std::vector<Nest> fit_to_gpu(std::vector<Nest> nests, std::vector<Statement>& statements,
                             const GpuTarget& target) {
  Fitter fitter(statements, target);
  for (Nest& nest : nests) {
    if (std::ranges::all_of(nest.members, [&](StatementId id) { return statements[id].is_tiny; }))
      fitter.fitted.push_back(std::move(nest));
    else
      fitter.add(std::move(nest));
  }
  return std::move(fitter.fitted);
}

}  // namespace cotan::detail
