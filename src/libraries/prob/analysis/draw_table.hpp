// One chain's draws as they are made, each with the layout of its own run of the model.
#pragma once

#include "libraries/prob/model/layout.hpp"

#include <cotan/prob/chains.hpp>

namespace cotan::prob::impl {

class DrawTable {
 public:
  /// The layout must outlive the table.
  void add(const Layout& layout, std::span<const double> row);
  /// A row of this matrix for each draw.
  void add_rows(const Layout& layout, const Array& rows);
  /// The values of an eager run.
  void add_run(Layout layout, const Statements& statements);

  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  /// The first `length` draws of each chain.
  [[nodiscard]] static Chains::Variables join(const std::vector<const DrawTable*>& chains,
                                              std::size_t length);

 private:
  struct Row {
    const Layout* layout;
    std::size_t offset;
  };

  std::vector<Row> rows_;
  Vector values_;
  std::map<std::string, Layout> own_layouts_;
};

}  // namespace cotan::prob::impl
