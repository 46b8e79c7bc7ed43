#include "export/exportable.hpp"

#include "core/error.hpp"
#include "core/scalar.hpp"
#include "ops/debug.hpp"
#include "ops/transfer.hpp"

#include <set>

namespace cotan::detail {
namespace {

void require_no_foreign_code(std::string_view exporter, const Graph& graph,
                             std::set<const Graph*>& seen) {
  if (!seen.insert(&graph).second) return;
  for (const Node& node : graph.nodes) {
    const Params& params = graph.params_of(node);
    if (params.payload && !node.primitive->expand && !has_message(*node.primitive))
      refuse_node(exporter, node, "it calls C++ in this process");
    for (const Region& region : params.regions) require_no_foreign_code(exporter, *region, seen);
  }
}

}  // namespace

void refuse_node(std::string_view exporter, const Node& node, std::string_view reason) {
  const BlameScope blame(is_known(node.location) ? node.location : current_site());
  fail("{} cannot export {}: {}", exporter, node.primitive->name, reason);
}

void require_exportable(std::string_view exporter, const GraphData& graph) {
  for (const Array& capture : graph.captures) {
    if (spec_of(capture).dtype == tape_dtype)
      fail("{} cannot export what a loop has saved for its gradient. Trace the vjp too", exporter);
    if (!is_stored(capture))
      fail("{} cannot capture a {} that is being recorded. Pass it as an argument", exporter,
           spec_of(capture));
  }
  std::set<const Graph*> seen;
  require_no_foreign_code(exporter, *graph.graph, seen);
  require_no_transfers(*graph.graph, nullptr);
}

}  // namespace cotan::detail
