#include "libraries/prob/analysis/draw_table.hpp"

namespace cotan::prob::impl {
namespace {

// A variable, with room for its largest draw. One whose rank changes is flattened.
struct Column {
  std::string name;
  Shape shape;
  DType dtype;
  std::size_t most_elements = 0, layouts = 0;
  bool is_padded = false, is_flattened = false;
  Vector values = {};

  void admit(const Slot& slot) {
    ++layouts;
    most_elements = std::max(most_elements, slot.size);
    is_padded |= slot.shape != shape || slot.dtype != dtype;
    is_flattened |= slot.shape.size() != shape.size();
    if (is_flattened)
      shape = {most_elements};
    else
      for (std::size_t axis = 0; axis < shape.size(); ++axis)
        shape[axis] = std::max(shape[axis], slot.shape[axis]);
  }

  void write(std::size_t draw, const Slot& slot, const double* source) {
    double* target = values.data() + draw * count_of(shape);
    if (!is_padded || is_flattened) return (void)std::copy_n(source, slot.size, target);
    for (std::size_t i = 0; i < slot.size; ++i) {
      std::size_t rest = i, position = 0, stride = 1;
      for (std::size_t axis = shape.size(); axis-- > 0;) {
        const auto size = static_cast<std::size_t>(slot.shape[axis].value());
        position += rest % size * stride;
        rest /= size;
        stride *= static_cast<std::size_t>(shape[axis].value());
      }
      target[position] = source[i];
    }
  }
};

}  // namespace

void DrawTable::add(const Layout& layout, std::span<const double> row) {
  rows_.push_back({&layout, values_.size()});
  values_.insert(values_.end(), row.begin(), row.end());
}

void DrawTable::add_rows(const Layout& layout, const Array& rows) {
  const Vector values = rows.to_vector<double>();
  for (std::size_t i = 0; i < static_cast<std::size_t>(rows.shape(0).value()); ++i)
    add(layout, std::span(values).subspan(i * layout.size(), layout.size()));
}

void DrawTable::add_run(Layout layout, const Statements& statements) {
  Vector row;
  for (const Array& value : layout.values_in(statements))
    std::ranges::copy(value.to_vector<double>(), std::back_inserter(row));
  const std::string signature = layout.signature();
  add(own_layouts_.try_emplace(signature, std::move(layout)).first->second, row);
}

Chains::Variables DrawTable::join(const std::vector<const DrawTable*>& chains, std::size_t length) {
  std::vector<Column> columns;
  std::map<std::string, std::size_t> numbers;
  std::map<const Layout*, std::vector<std::size_t>> columns_of;
  for (const DrawTable* chain : chains)
    for (const Row& row : std::span(chain->rows_).first(length))
      if (const auto [entry, is_new] = columns_of.try_emplace(row.layout); is_new)
        for (const Slot& slot : row.layout->slots()) {
          const std::size_t number = numbers.try_emplace(slot.name, columns.size()).first->second;
          if (number == columns.size()) columns.push_back({slot.name, slot.shape, slot.dtype});
          columns[number].admit(slot);
          entry->second.push_back(number);
        }

  for (Column& column : columns)
    column.values.assign(chains.size() * length * count_of(column.shape), not_a_number);
  std::size_t draw = 0;
  for (const DrawTable* chain : chains)
    for (const Row& row : std::span(chain->rows_).first(length)) {
      auto number = columns_of[row.layout].begin();
      for (const Slot& slot : row.layout->slots())
        columns[*number++].write(draw, slot, chain->values_.data() + row.offset + slot.offset);
      ++draw;
    }

  Chains::Variables variables;
  for (Column& column : columns) {
    const bool is_whole = !column.is_padded && column.layouts == columns_of.size();
    variables.emplace_back(column.name, array_of(std::exchange(column.values, {}),
                                                 joined({chains.size(), length}, column.shape),
                                                 is_whole ? column.dtype : f64));
  }
  return variables;
}

}  // namespace cotan::prob::impl
