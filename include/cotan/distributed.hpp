// Programs on several processes and machines, over MPI. Link `cotan::distributed`.
// docs/distributed.md is the guide.
#pragma once

#include <cotan/distributed/checkpoint.hpp>
#include <cotan/distributed/communicator.hpp>
#include <cotan/distributed/optimizer.hpp>
#include <cotan/distributed/sampling.hpp>
