// Saved programs in files.
#include "libraries/io/file.hpp"
#include "libraries/io/refusal.hpp"

#include <cotan/export.hpp>
#include <cotan/io.hpp>

namespace cotan::io {

void save_program(const std::filesystem::path& path, const Graph& graph, Location location) {
  const detail::CallSite site(location);
  const std::string bytes = serialize(graph);
  detail::files::naming_file("save", path, [&] {
    detail::files::AtomicFile file(path);
    file.write(detail::files::bytes_of(bytes));
    file.commit();
  });
}

Graph load_program(const std::filesystem::path& path, Location location) {
  const detail::CallSite site(location);
  return detail::files::naming_file("load", path, [&] {
    const detail::files::InputFile file(path);
    return detail::read_program(file.text(0, file.size()), fmt::format("{:?}", path.native()));
  });
}

}  // namespace cotan::io
