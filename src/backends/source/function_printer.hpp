// The body of one function of scalar Loops, in what C, CUDA C++ and OpenCL C have in common.
#pragma once

#include "backends/source/helpers.hpp"

#include <fmt/format.h>

namespace cotan::detail {

/// A size in terms of variables `size0`, `size1` and so on, one for each symbol.
std::string c_size(Dim size, std::span<const Symbol> symbols,
                   std::span<const std::string> names = {});

class FunctionPrinter {
 public:
  FunctionPrinter(const loops::Function& function, const Dialect& dialect,
                  std::span<const Symbol> symbols, SourceHelpers& helpers)
      : function_(function),
        dialect_(dialect),
        helpers_(helpers),
        symbols_(symbols),
        names_(function) {}
  FunctionPrinter(const FunctionPrinter&) = delete;
  FunctionPrinter& operator=(const FunctionPrinter&) = delete;
  virtual ~FunctionPrinter() = default;

 protected:
  using Names = std::span<const std::string>;

  /// Gets `allocate`, `check`, `failed`, `call`, and whatever only one kind of target has.
  virtual void print_special(loops::Id id, const loops::Instr& instr, Names in) = 0;

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    body_ += std::string(2 * depth_, ' ') + fmt::format(format, std::forward<Args>(args)...) + '\n';
  }
  void print_block(loops::BlockId block);
  /// Indented, and with its closing brace.
  void print_body(loops::BlockId block);

  const std::string& define(loops::Id id);
  [[nodiscard]] const std::string& name_of_value(loops::Id id) const { return names_[id]; }
  void let(loops::Id id, const std::string& value);
  [[nodiscard]] std::string type_of(loops::Id id) const;
  std::string size_text(Dim size);
  std::string element_text(const loops::Instr& access);

  const loops::Function& function_;
  const Dialect& dialect_;
  SourceHelpers& helpers_;
  std::string body_;
  std::size_t depth_ = 1;
  bool uses_sizes_ = false;

 private:
  void print_instr(loops::Id id);
  void print_copy(const loops::Instr& instr);
  void print_loop(const loops::Instr& loop);
  [[nodiscard]] std::string qualifiers(loops::Id buffer) const;

  std::span<const Symbol> symbols_;
  loops::ValueTable<std::string> names_;
  std::size_t next_number_ = 0;
};

}  // namespace cotan::detail
