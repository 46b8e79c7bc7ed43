// Where each variable of one run of a model lies in a flat vector.
#pragma once

#include "libraries/prob/model/statements.hpp"

namespace cotan::prob::impl {

struct Slot {
  /// What a sampler may rely on.
  enum class Prior : std::uint8_t { other, normal, flat_line, counts };

  std::string name;
  Shape shape;
  DType dtype;
  std::size_t offset = 0, size = 0;
  std::size_t free_size = 0;  // if it is a continuous unknown
  Prior prior = Prior::other;

  [[nodiscard]] bool is_discrete() const { return dtype != f64; }
  [[nodiscard]] bool holds(const Statement& statement) const;
  Array read(const Array& values) const;
  Array read(const Vector& values) const;
};

class Layout {
 public:
  Layout() = default;
  /// Of the statements of these kinds.
  Layout(const Statements& statements, std::initializer_list<Statement::Kind> kinds);

  void add(Slot slot);
  /// Null if there is none.
  [[nodiscard]] const Slot* find(const std::string& name) const;
  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  /// Equal for equal layouts.
  [[nodiscard]] const std::string& signature() const { return signature_; }

  /// The values of the statements that it has slots for.
  [[nodiscard]] List values_in(const Statements& statements) const;
  /// The same, as one vector.
  Array gather(const Statements& statements) const { return flattened(values_in(statements)); }

 private:
  std::vector<Slot> slots_;
  std::map<std::string, std::size_t> positions_;
  std::size_t size_ = 0;
  std::string signature_;
};

/// Of the unknowns.
inline Layout state_layout(const Statements& statements) {
  return {statements, {Statement::Kind::unknown}};
}
/// Of what is kept with a draw.
inline Layout draw_layout(const Statements& statements) {
  return {statements, {Statement::Kind::unknown, Statement::Kind::record}};
}

/// What one traced run tells about a program. Making it checks the program's data.
struct Outline {
  explicit Outline(const Program& program);

  /// Whether the model's C++ reads its unknowns, so that other runs may differ from this one.
  bool is_dynamic = false;
  Layout state, draw;
  std::vector<Statement::Kind> kinds;  // of each statement
};

[[noreturn]] void fail_on_change(const std::string& name);

/// A run at the unconstrained coordinates of all the unknowns, which must be those of `layout`.
Statements run_at_coordinates(const Program& program, const Layout& layout,
                              const Array& coordinates);
/// How many coordinates there are. An Error, which names `user`, if an unknown is discrete.
std::int64_t dimension_of(const Layout& layout, std::string_view user);

}  // namespace cotan::prob::impl
