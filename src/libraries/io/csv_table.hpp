// The table in a CSV file: its separator, its header and its rows, still as text.
#pragma once

#include <cotan/io.hpp>

namespace cotan::detail::files {

struct CsvTable {
  char separator;  // '\n' for one column
  std::vector<std::string> names;
  std::vector<std::vector<std::string_view>> columns;
  std::vector<std::size_t> lines;  // on which each row starts
};

/// The fields lie in `text`, in which quotes are undone.
CsvTable find_table(std::string& text, const io::CsvOptions& options);

}  // namespace cotan::detail::files
