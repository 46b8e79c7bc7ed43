// A dense table that is indexed by the numbers of an intermediate form's values.
#pragma once

#include <cstddef>
#include <vector>

namespace cotan::detail {

template <class Id, class T>
class IdTable {
 public:
  IdTable(std::size_t size, const T& initial) : entries_(size, Entry{initial}) {}

  T& operator[](Id id) { return entries_[static_cast<std::size_t>(id)].value; }
  const T& operator[](Id id) const { return entries_[static_cast<std::size_t>(id)].value; }

 private:
  struct Entry {  // keeps std::vector<bool> away
    T value;
  };
  std::vector<Entry> entries_;
};

}  // namespace cotan::detail
