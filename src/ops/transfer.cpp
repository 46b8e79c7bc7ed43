#include "ops/transfer.hpp"

#include "core/gpu.hpp"
#include "graph/placement.hpp"

namespace cotan {
namespace detail {
namespace {

// The params are the kind and the index of the destination, and then of the source.
Params route(Device from, Device to) {
  return {{static_cast<std::int64_t>(to.kind()), to.index(), static_cast<std::int64_t>(from.kind()),
           from.index()}};
}

Device device_at(const Params& params, std::size_t at) {
  return DeviceAccess::device(
      Gpu::find(static_cast<DeviceKind>(params.ints[at]), static_cast<int>(params.ints[at + 1])));
}
Device destination(const Params& params) { return device_at(params, 0); }
Device source(const Params& params) { return device_at(params, 2); }

}  // namespace

const Primitive transfer_p{
    .name = "transfer",
    .infer = [](const OperandSpecs& in, const Params&) -> Specs { return {*in[0]}; },
    .jvp = linear_jvp,
    .transpose =
        [](Transposition& op, const RegionTransforms&) {
          op.add(0, bind_one(op.primitive, {op.cotangent()},
                             route(destination(op.params), source(op.params))));
        },
    .batch = [](const Batching& op) { return bind_one(op.primitive, op.operands, op.params); },
    .expand = [](const Application& op) { return Arrays{op[0]}; },
    .takes_halves = true,
};

const Savable transfer_primitives{&transfer_p};

Array transfer(const Array& x, const Params& params) {
  Gpu* gpu = DeviceAccess::gpu(destination(params));
  if (gpu != nullptr || !node_of(x).goes_anywhere) return copy_to_device(x, gpu);
  Array pinned = share_data(x, spec_of(x));
  node_of(pinned).goes_anywhere = false;
  return pinned;
}

void require_no_transfers(const Graph& graph, Gpu* gpu) {
  const Device here = DeviceAccess::device(gpu);
  for (const Node& node : graph.nodes) {
    const Params& params = graph.params_of(node);
    for (const Region& region : params.regions) require_no_transfers(*region, gpu);
    if (node.primitive != &transfer_p || destination(params) == here ||
        graph.spec(node.result).shape.empty())
      continue;
    const BlameScope blame(node.location);
    fail(
        "a compiled program runs on one device, and this one, on {}, moves an array to {}. Move it "
        "outside jit, loops and checkpoint",
        cotan::to_string(here), cotan::to_string(destination(params)));
  }
}

}  // namespace detail

Array Array::to(Device device, Location location) const {
  using namespace detail;
  const CallSite site(location);
  if (!is_stored(*this) && device == this->device()) return *this;
  const Params params = route(this->device(), device);
  return is_stored(*this) ? transfer(*this, params) : bind_one(transfer_p, {*this}, params);
}

}  // namespace cotan
