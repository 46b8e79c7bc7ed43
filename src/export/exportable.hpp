// What every form of export refuses.
#pragma once

#include "transforms/public_graph.hpp"

namespace cotan::detail {

/// An Error, which names `exporter` and blames the op's own line, if `graph` moves arrays between
/// devices, calls a user's C++, or captured something other than stored numbers.
void require_exportable(std::string_view exporter, const GraphData& graph);

/// Refuses a node by its name.
[[noreturn]] void refuse_node(std::string_view exporter, const Node& node, std::string_view reason);

}  // namespace cotan::detail
