// A group of ranks, and the ops among them. Every rank must make the same calls in the same order.
#pragma once

#include <cotan/device.hpp>
#include <cotan/random.hpp>
#include <cotan/tree.hpp>

#include <functional>

namespace cotan::distributed {

namespace impl {
class Group;
struct Access;
}  // namespace impl

enum class Reduction : std::uint8_t { sum, mean, min, max };

struct AxisOptions {
  detail::NamedOnly named_only = {};
  std::int64_t axis = 0;  // along which the ranks' parts lie
  bool tiled = false;     // they are runs of an axis that stays, not entries of one of their own
};

struct AllToAllOptions {
  detail::NamedOnly named_only = {};
  std::int64_t split_axis = 0, concat_axis = 0;
  bool tiled = false;
};

struct AverageOptions {
  detail::NamedOnly named_only = {};
  Array weight = {};  // a scalar, such as this rank's number of examples; by default all are equal
  std::int64_t bucket_bytes = 4 << 20;  // under `jit`, so much is sent as soon as it is ready
};

/// The positions from `begin` up to `end`.
struct Share {
  std::int64_t begin, end;

  [[nodiscard]] std::int64_t size() const { return end - begin; }
};

/// One array, of which each rank holds its share along an axis. It is a tree with one leaf.
struct Sharded {
  Array local;
  std::int64_t axis = 0, length = 0;  // the whole array's
};

/// A handle that is cheap to copy. Its group lasts until the program ends.
class Communicator {
 public:
  /// This process's number, from 0, and the number of ranks.
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  /// Its rank among those on the same host.
  [[nodiscard]] int local_rank() const;
  /// The ranks that give the same color, which is at least 0, in their order.
  [[nodiscard]] Communicator split(int color, Location location = Location::current()) const;
  /// Waits for every rank. Like the ops below, it takes its place in a traced program.
  void barrier(Location location = Location::current()) const;

  // The derivative through these is that of the sum of all the ranks' results.

  /// Every rank gets the elementwise reduction.
  Array all_reduce(Operand x, Reduction reduction = Reduction::sum) const;
  /// Every rank gets the arrays of all.
  Array all_gather(Operand x, const AxisOptions& options = {}) const;
  /// Each rank gets its part of the sum.
  Array reduce_scatter(Operand x, const AxisOptions& options = {}) const;
  /// Every rank gets the array of `root`. The others give only its type.
  Array broadcast(Operand x, int root = 0) const;
  /// Each rank sends every other one its part, and joins those that it gets.
  Array all_to_all(Operand x, const AllToAllOptions& options = {}) const;
  /// Each rank sends its array `steps` ranks up the ring.
  Array shift(Operand x, int steps = 1) const;

  // These treat a value that is equal on all ranks as one, so derivatives are those of one process.

  /// Equal values, for each rank's own work to use. They are unchanged; their cotangents are
  /// summed.
  template <class Tree>
  [[nodiscard]] Tree shared(const Tree& tree, Location location = Location::current()) const {
    if (has_shares(tree)) refuse_shares("shared", location);
    return with_leaves(tree, shared_leaves(tree_leaves(tree), location));
  }
  /// The sum of the ranks' own arrays, as one value.
  Array total(Operand x) const;
  /// `total(f(shared(parameters)...))`, which also requires that the parameters be equal.
  template <class F, class... Trees>
  Array sum_over_ranks(const F& f, const Trees&... parameters) const {
    const std::tuple<Trees...> all(parameters...);
    require_same(all, Location());
    const std::tuple<Trees...> own = shared(all, Location());
    return total_from(std::apply(f, own), tree_leaves(own));
  }
  /// This rank's share of an array that all of them have.
  [[nodiscard]] Sharded shard(Operand x, std::int64_t axis = 0) const;
  /// The whole array, as one value.
  Array gather(const Sharded& x, Location location = Location::current()) const;
  /// An Error on every rank, unless each array of the tree has the same bits on all.
  template <class Tree>
  void require_same(const Tree& tree, Location location = Location::current()) const {
    require_same_leaves(tree_leaves(tree), location);
  }

  /// The mean over the ranks of each array of floats. Any other passes through.
  template <class Tree>
  [[nodiscard]] Tree average(const Tree& tree, const AverageOptions& options = {},
                             Location location = Location::current()) const {
    if (has_shares(tree)) refuse_shares("average", location);
    return with_leaves(tree, average_leaves(tree_leaves(tree), options, location));
  }

  /// This rank's part of `count` things. Sizes differ by at most one, and the larger come first.
  [[nodiscard]] Share share_of(std::int64_t count, Location location = Location::current()) const;
  /// This rank's share of the rows of each array.
  template <class Tree>
  [[nodiscard]] Tree own_rows(const Tree& tree, Location location = Location::current()) const {
    return tree_map([&](const Array& x) { return shard({x, location}).local; }, tree);
  }
  /// A random stream for this rank alone.
  [[nodiscard]] Key own_key(const Key& key) const { return random::fold_in(key, rank()); }
  /// As `device_named`, but for a bare "cuda" or "opencl" the ranks of a host take turns.
  [[nodiscard]] Device own_device(std::string_view name,
                                  Location location = Location::current()) const;

 private:
  friend impl::Access;
  using Arrays = std::vector<Array>;

  struct ShareFinder {
    bool is_found = false;

    template <std::same_as<Sharded> T>
    bool claim(const T& /*part*/, const detail::Path& /*path*/) {
      return is_found = true;
    }
    void leaf(const Array& /*array*/, const detail::Path& /*path*/) {}
    void size(std::size_t /*count*/, const detail::Path& /*path*/) {}
    void bits(const void* /*data*/, std::size_t /*count*/, const detail::Path& /*path*/) {}
  };

  explicit Communicator(impl::Group& group) : group_(&group) {}

  template <class Tree>
  static Tree with_leaves(Tree tree, Arrays leaves) {
    detail::fill(leaves, tree);
    return tree;
  }
  template <class Tree>
  static bool has_shares(const Tree& tree) {
    ShareFinder finder;
    detail::walk<detail::Role::any>(tree, finder, {});
    return finder.is_found;
  }
  void refuse_shares(std::string_view op, Location location) const;
  [[nodiscard]] Arrays shared_leaves(Arrays leaves, Location location) const;
  [[nodiscard]] Array total_from(Array part, const Arrays& parameters) const;
  [[nodiscard]] Arrays average_leaves(Arrays leaves, const AverageOptions& options,
                                      Location location) const;
  void require_same_leaves(const Arrays& leaves, Location location) const;

  impl::Group* group_;
};

/// All the ranks of the job. Unless MPI runs already, the first call starts it, and it then stops
/// at exit. Without a launcher, this is a world of one.
[[nodiscard]] Communicator world(Location location = Location::current());

}  // namespace cotan::distributed
