// Writes the DOT language. All text goes through here, so none is ever read as markup.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cotan::detail {

class DotWriter {
 public:
  enum class Style { input, constant, op, output };
  using Id = std::size_t;

  DotWriter();

  /// The lines may hold any bytes. Very long ones, and very many, are cut short.
  Id add_node(Style style, const std::vector<std::string>& lines);
  void add_edge(Id from, Id to);

  /// Nodes belong to the innermost cluster that is open.
  Id open_cluster(std::string_view title);
  /// Joins it to `owner`. DOT has no edges from clusters, so this takes a `member` to start from.
  void close_cluster(Id cluster, Id member, Id owner);

  [[nodiscard]] std::string finish() &&;

 private:
  void write(std::string_view statement);

  std::string text_;
  std::size_t depth_ = 1;
  Id next_ = 0;
};

}  // namespace cotan::detail
