#include "compile/home.hpp"

#include "compile/statements.hpp"

namespace cotan::detail {

bool is_tiny(const Spec& spec) { return known_at_most(spec.shape.count(), most_tiny_elements); }

Home as_scalars(const Home& home, const Spec& spec) {
  Home loaded{.scalars = home.scalars};
  for (std::size_t i = loaded.scalars.size(); i < spec.shape.count(); ++i)
    loaded.scalars.push_back(home.buffer.builder->load({home.buffer, {i}}));
  return loaded;
}

void write_to(loops::Value buffer, const Home& home, const Spec& spec) {
  loops::Builder& out = *buffer.builder;
  if (spec.shape.count() == 0 || (home.buffer.exists() && home.buffer.id == buffer.id)) return;
  if (home.scalars.empty()) out.copy(buffer, home.buffer, spec.shape.count());
  for (std::size_t i = 0; i < home.scalars.size(); ++i) out.store({buffer, {i}}, home.scalars[i]);
}

}  // namespace cotan::detail
