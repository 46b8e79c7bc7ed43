// What stands behind a Communicator, and the life of MPI in this process.
#pragma once

#include "libraries/distributed/courier.hpp"

#include <cotan/detail/effects.hpp>

#include <map>

namespace cotan::distributed::impl {

/// It is never destroyed: a cached program may call it at any time.
class Group {
 public:
  explicit Group(MPI_Comm communicator) : link(communicator) {}

  Link link;

  /// The one op with this key, so that equal programs share a compile.
  const Primitive& op(const std::string& key, FunctionRef<Primitive()> define);

 private:
  std::mutex mutex_;
  std::map<std::string, Primitive> ops_;
};

struct Access {
  static Group& group(const Communicator& ranks) { return *ranks.group_; }
  static Communicator communicator(Group& group) { return Communicator(group); }
};

/// The right to call MPI. It is an Error if another thread has that, or MPI has stopped.
class Turn {
 public:
  /// Unless it is to go on with them, it waits for any buckets that a failed program left.
  explicit Turn(bool continues_buckets = false);

  [[nodiscard]] Courier& courier() const;

 private:
  std::unique_lock<std::mutex> lock_;
};

/// Whether MPI takes addresses in this device's memory.
bool mpi_takes_memory_of(Device device);

/// Every rank's text, by rank.
std::vector<std::string> gather_texts(const Communicator& ranks, const std::string& call,
                                      const std::string& text);
/// Runs `action` on each rank. If it fails on any, every rank gets an Error that says why.
void all_or_none(const Communicator& ranks, const std::string& call, FunctionRef<void()> action);

}  // namespace cotan::distributed::impl
