// The chains of one posterior, spread over the ranks.
#pragma once

#include <cotan/distributed/communicator.hpp>
#include <cotan/prob/sampling.hpp>

namespace cotan::distributed {

/// As `prob::sample`, with the same draws. Each rank runs its share of the chains, and gets all.
prob::Chains sample(const Communicator& ranks, const prob::Program& program,
                    const prob::Sampler& sampler = prob::Nuts{},
                    const prob::SamplingOptions& options = {},
                    Location location = Location::current());

}  // namespace cotan::distributed
