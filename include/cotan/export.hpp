// Programs that leave this process: as C, as StableHLO, or as bytes. docs/export.md is the guide.
#pragma once

#include <cotan/graph.hpp>

namespace cotan {

/// The text of NAME.h and of NAME.c, which includes that.
struct CFiles {
  std::string header, source;
};

/// `graph` as C99 that needs only libm, with the functions `NAME_run` and `NAME_workspace_bytes`.
/// `name` is a letter, and then letters, digits and underscores.
[[nodiscard]] CFiles to_c(const Graph& graph, std::string_view name,
                          Location location = Location::current());

struct StableHloOptions {
  detail::NamedOnly named_only = {};
  /// Adds a last result, a bool that is false if a check failed. StableHLO has no errors, so a
  /// program with checks, such as those of its indices, needs this.
  bool returns_ok = false;
};

/// `graph` as the text of an MLIR module, whose function `main` takes and gives its leaves.
[[nodiscard]] std::string to_stablehlo(const Graph& graph, const StableHloOptions& options = {},
                                       Location location = Location::current());

/// `graph` and the arrays that it captured, as bytes that this and every later release can read.
[[nodiscard]] std::string serialize(const Graph& graph, Location location = Location::current());
/// The reverse. Bytes that are truncated, altered or from a later release are an Error.
Graph deserialize(std::string_view bytes, Location location = Location::current());

namespace detail {
/// As `deserialize`, with a name for the bytes in errors.
cotan::Graph read_program(std::string_view bytes, std::string_view source);
}  // namespace detail

}  // namespace cotan
