// For programs that use MPI themselves. No other header of cotan's includes it.
#pragma once

#include <cotan/distributed/communicator.hpp>

#include <mpi.h>

namespace cotan::distributed {

/// The ranks of an intracommunicator. It is duplicated, so the caller may go on using it, or free
/// it. Every one of its ranks must call this.
[[nodiscard]] Communicator from_mpi(MPI_Comm communicator, Location location = Location::current());

}  // namespace cotan::distributed
