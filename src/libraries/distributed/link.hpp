// One MPI communicator of our own, and the exchanges of plain memory on it.
#pragma once

#include "libraries/distributed/common.hpp"

#include <mpi.h>

namespace cotan::distributed::impl {

/// An Error unless an MPI call succeeded.
void require_success(int code);

/// MPI counts in `int`, so a longer array goes in pieces of this many bytes. Tests lower it.
inline std::size_t largest_piece = std::size_t{1} << 30;

/// Ends the text of each call in a backward pass, which so never pairs with a forward one.
inline constexpr std::string_view for_a_gradient = " for a gradient";

/// How a thread waits for the other ranks.
enum class Waiting : std::uint8_t { eagerly, gently };

class Link {
 public:
  /// Takes over a communicator that nothing else uses.
  explicit Link(MPI_Comm communicator);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  int rank = 0, size = 1, local_rank = 0;
  int sharing_cores = 1;  // the ranks that may run on a core that this one may, itself included
  bool is_whole_job = true;

  /// Comes before every exchange. Unless all ranks give the same text, each gets an Error.
  void agree(const std::string& call, Waiting waiting = Waiting::eagerly);
  /// Tells the ranks of each link that this one is ending, so that none waits for it.
  static void leave(std::span<Link* const> links);

  // `bytes` is the size of one rank's part. `from` may be `to` only in `sum`.
  void sum(const void* from, void* to, std::size_t bytes, DType dtype) const;
  void gather(const void* from, void* to, std::size_t bytes) const;
  void scatter_sum(const void* from, void* to, std::size_t bytes, DType dtype) const;
  void exchange(const void* from, void* to, std::size_t bytes) const;
  void broadcast(const void* from, void* to, std::size_t bytes, int root) const;
  void shift(const void* from, void* to, std::size_t bytes, int steps) const;
  /// In place, and asleep while it waits.
  void sum_gently(std::vector<char>& bytes, DType dtype, std::vector<char>& scratch) const;
  [[nodiscard]] std::vector<std::string> gather(const std::string& text) const;
  [[nodiscard]] MPI_Comm split(int color) const;

 private:
  void propose(const std::string& call, MPI_Request& request);
  [[nodiscard]] bool is_agreed() const { return extremes_[0] == ~extremes_[1]; }

  MPI_Comm communicator_;
  std::uint64_t extremes_[2] = {};  // the greatest digest of a call, and of its complement
  std::optional<int> ended_;        // a rank that has left
};

}  // namespace cotan::distributed::impl
