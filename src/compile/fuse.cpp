#include "compile/fuse.hpp"

#include <algorithm>
#include <numeric>
#include <queue>
#include <unordered_map>

namespace cotan::detail {
namespace {

// These keep kernels small enough to compile quickly, and fusion linear in the graph's size.
constexpr std::size_t most_members = 64;
constexpr int most_weight = 1200;
constexpr std::size_t most_search_steps = 2048;

// Sorts some statements, which share `depth` loops, into groups that can share the next.
class Grouping {
 public:
  Grouping(const std::vector<Statement>& statements, std::span<const StatementId> members,
           std::size_t depth)
      : statements_(statements),
        members_(members),
        depth_(depth),
        group_of_(members.size()),
        groups_(members.size()) {
    std::iota(group_of_.begin(), group_of_.end(), 0);
    for (Member member = 0; member < members.size(); ++member) add(member);
  }

  // Among the groups that are ready, the one that ends first in the program goes first. An update
  // is thus left until last, when nothing needs the value that it replaces.
  std::vector<Nest> in_order() {
    std::vector<std::uint32_t> waiting(groups_.size());
    for (Member group = 0; group < groups_.size(); ++group)
      for (const Member reader : groups_[group].readers)
        waiting[group_of_[reader]] += group_of_[reader] != group ? 1 : 0;
    std::priority_queue<Member, std::vector<Member>, std::greater<>> ready;
    for (Member group = 0; group < groups_.size(); ++group)
      if (group_of_[group] == group && waiting[group] == 0) ready.push(group);

    std::vector<Nest> nests;
    while (!ready.empty()) {
      const Member group = ready.top();
      ready.pop();
      Nest& nest = nests.emplace_back();
      for (const Member member : groups_[group].members) nest.members.push_back(members_[member]);
      std::ranges::sort(nest.members);
      for (const Member reader : groups_[group].readers)
        if (group_of_[reader] != group && --waiting[group_of_[reader]] == 0)
          ready.push(group_of_[reader]);
    }
    return nests;
  }

 private:
  // A position in `members_`. A group is known by its last member.
  using Member = std::uint32_t;
  struct Group {
    SmallVector<Member, 2> members, readers;
  };

  [[nodiscard]] const Statement& statement(Member member) const {
    return statements_[members_[member]];
  }
  [[nodiscard]] bool has_loop(Member member) const {
    return statement(member).loops.size() > depth_;
  }

  [[nodiscard]] std::optional<Member> producer_of(const Statement::Read& read) const {
    if (read.producer == no_statement) return {};
    if (depth_ == 0) return read.producer;
    const auto found = std::ranges::lower_bound(members_, read.producer);
    if (found == members_.end() || *found != read.producer) return {};
    return static_cast<Member>(found - members_.begin());
  }

  void add(Member member) {
    groups_[member].members = {member};
    if (depth_ == 0) follow_reads_of_old_value(member);
    if (const StatementId before = statement(member).after; before != no_statement)
      groups_[before].readers.push_back(member);
    std::vector<Member> producers, siblings;
    for (const Statement::Read& read : statement(member).reads) {
      const std::optional<Member> producer = producer_of(read);
      if (producer) groups_[group_of_[*producer]].readers.push_back(member);
      if (!has_loop(member)) continue;
      if (producer) producers.push_back(*producer);
      // Two statements that sweep the same array can do so together.
      if (read.is_whole)
        siblings.push_back(
            std::exchange(last_readers_.try_emplace(read.root, member).first->second, member));
    }
    for (std::vector<Member>* partners : {&producers, &siblings}) {
      std::ranges::sort(*partners, std::greater<>());
      for (const Member partner : *partners)
        if (can_merge(group_of_[partner], member)) merge(group_of_[partner], member);
    }
  }

  // An update waits for whatever has read the array so far, just as if it used the result. A read
  // that fused into something later would force it to work on a copy.
  void follow_reads_of_old_value(Member member) {
    const Statement& added = statement(member);
    for (const ValueId updated : added.updated)
      for (const Member reader : std::exchange(readers_so_far_[updated], {}))
        groups_[group_of_[reader]].readers.push_back(member);
    for (const Statement::Read& read : added.reads) readers_so_far_[read.root].push_back(member);
  }

  [[nodiscard]] bool can_merge(Member a, Member b) const {
    if (a == b || !has_loop(a) ||
        statement(a).loops[depth_].extent != statement(b).loops[depth_].extent)
      return false;
    SmallVector<Member, 8> all(std::span<const Member>(groups_[a].members));
    all.append(groups_[b].members);
    int weight = 0;
    for (const Member member : all) weight += statement(member).weight;
    if (all.size() > most_members || weight > most_weight) return false;

    // A product takes only an epilogue: elementwise work that shares every one of its loops.
    const Member* product = std::ranges::find_if(
        all, [&](Member member) { return statement(member).rule().is_product; });
    const std::size_t needed = product != all.end() ? statement(*product).loops.size() : depth_ + 1;
    for (const Member member : all) {
      if (product != all.end() && member != *product &&
          !is_epilogue(statement(member), statement(*product)))
        return false;
      for (const Statement::Read& read : statement(member).reads) {
        const std::optional<Member> producer = producer_of(read);
        if (producer && (group_of_[*producer] == a || group_of_[*producer] == b) &&
            read.shareable < needed)
          return false;
      }
    }
    return !may_reach_indirectly(a, b) && !may_reach_indirectly(b, a);
  }

  static bool is_epilogue(const Statement& statement, const Statement& product) {
    return statement.is_elementwise() &&
           std::ranges::equal(statement.loops, product.loops, {}, &Statement::Loop::extent,
                              &Statement::Loop::extent);
  }

  // Merging would then make a cycle. If the search runs long, the safe answer is yes.
  [[nodiscard]] bool may_reach_indirectly(Member from, Member to) const {
    std::vector<Member> found{from};
    std::size_t steps = 0;
    for (std::size_t next = 0; next < found.size(); ++next)
      for (const Member reader : groups_[found[next]].readers) {
        const Member group = group_of_[reader];
        if ((group == to && next > 0) || (steps += 1 + found.size() / 16) > most_search_steps)
          return true;
        if (group != to && std::ranges::find(found, group) == found.end()) found.push_back(group);
      }
    return false;
  }

  void merge(Member earlier, Member later) {
    const Group absorbed = std::exchange(groups_[earlier], {});
    for (const Member member : absorbed.members) group_of_[member] = later;
    groups_[later].members.append(absorbed.members);
    for (const Member reader : absorbed.readers)
      if (group_of_[reader] != later) groups_[later].readers.push_back(reader);
  }

  const std::vector<Statement>& statements_;
  std::span<const StatementId> members_;
  std::size_t depth_;
  std::vector<Member> group_of_;
  std::vector<Group> groups_;
  std::unordered_map<ValueId, Member> last_readers_;
  std::unordered_map<ValueId, SmallVector<Member, 2>> readers_so_far_;
};

std::vector<Nest> nests_of(const std::vector<Statement>& statements,
                           std::span<const StatementId> members, std::size_t depth) {
  std::vector<Nest> nests = Grouping(statements, members, depth).in_order();
  const auto is_product = [&](StatementId id) { return statements[id].rule().is_product; };
  for (Nest& nest : nests)
    if (statements[nest.members[0]].loops.size() > depth &&
        std::ranges::none_of(nest.members, is_product))
      nest.inside = nests_of(statements, nest.members, depth + 1);
  return nests;
}

}  // namespace

std::vector<Nest> fuse(const std::vector<Statement>& statements) {
  std::vector<StatementId> all(statements.size());
  std::iota(all.begin(), all.end(), 0);
  return nests_of(statements, all, 0);
}

}  // namespace cotan::detail
