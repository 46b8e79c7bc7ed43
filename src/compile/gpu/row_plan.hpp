// How a kernel is dealt out to a GPU's threads.
//
// Any kernel is a number of rows, counted by the loops of its spine. A row is scalar code and
// sweeps, which are the parallel loops in it. A team of threads takes each row: every member runs
// the scalar code, and they share out each sweep. Elementwise work has rows with no sweeps and
// teams of one; a sum of everything has one row.
#pragma once

#include "compile/gpu/chain.hpp"
#include "compile/gpu/target.hpp"

namespace cotan::detail {

inline constexpr int warp_size = 32;
inline constexpr int usual_block = 256;

inline constexpr int widest_pack = 8;
/// One thread does a sweep this short by itself.
inline constexpr double short_sweep = 16;

struct RowPlan {
  /// `aligned` marks the parameters that are buffers aligned to `pack_bytes`.
  RowPlan(const loops::Function& source, loops::ValueTable<bool> aligned, const GpuTarget& gpu);

  /// Likely values: of an i64, with each counter at 0, and of a chain's number of iterations.
  [[nodiscard]] double typical(loops::Id value) const;
  [[nodiscard]] double typical(const Chain& chain) const;
  /// The most iterations of any chain in the block.
  [[nodiscard]] double longest_sweep_in(loops::BlockId block) const;

  /// How many iterations of the chain's innermost loop a thread should take at a time, at most.
  [[nodiscard]] int best_width(const Chain& chain) const;
  /// Whether packs of that many never straddle two runs of the innermost loop.
  [[nodiscard]] bool can_pack(const Chain& chain, int pack) const;
  /// The loads and stores that can then be one or two aligned accesses each.
  [[nodiscard]] std::vector<loops::Id> packed_in(const Chain& chain, int pack) const;

  [[nodiscard]] int threads() const { return team * rows_per_block; }

  const loops::Function& kernel;
  const GpuTarget& target;
  loops::ValueTable<bool> is_aligned;
  Chain spine;
  std::vector<Chain> sweeps;

  int team = 1;  // a power of two, as is the next
  int rows_per_block = usual_block;
  bool is_interleaved = false;  // neighbouring threads have neighbouring rows, and not one row
  int width = 1;                // of a team's packs

 private:
  void find_sweeps(loops::BlockId block, std::vector<Chain>& found) const;
  [[nodiscard]] bool can_share_sweeps() const;
  [[nodiscard]] bool rows_lie_side_by_side() const;
  [[nodiscard]] int count_row_arrays() const;  // one of 64-bit elements counts twice
  [[nodiscard]] double elements_for_each(double rows, double length) const;
  void choose_teams();
};

/// A kernel for one thread, and how many blocks run it: `per_block` items each, of as many as the
/// product of the `axes`, each divided by its step and rounded up.
struct GridKernel {
  struct Axis {
    Dim extent;
    int step = 1;
  };

  loops::Function function;
  SmallVector<Axis, 4> axes;
  int per_block = 1;
};

/// The spine's extents.
SmallVector<GridKernel::Axis, 4> axes_of(const RowPlan& plan);

// The ways to carry out a plan.

/// A thread for each row, or each pack of rows.
GridKernel map_to_points(const RowPlan& plan);
/// The same through tiles in shared memory, if the rows read across the direction that they write.
std::optional<GridKernel> map_to_tiles(const RowPlan& plan);
GridKernel map_to_teams(const RowPlan& plan);

/// Where a reduction has too few rows to fill the device, a kernel that first computes partial
/// results and then joins them, in an order that depends on sizes alone.
std::optional<loops::Function> split_reduction(const RowPlan& plan);

}  // namespace cotan::detail
