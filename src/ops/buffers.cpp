// The checks between a foreign function and the memory that it is lent.
#include "core/error.hpp"

#include <cotan/extend.hpp>

namespace cotan {
namespace {

const Spec& spec_at(std::string_view name, std::string_view side, std::span<const Spec> specs,
                    std::size_t i, std::optional<DType> dtype = {}) {
  if (i >= specs.size())
    detail::fail("{} asks for {} {}, and has only {}", name, side, i, specs.size());
  if (dtype && *dtype != specs[i].dtype)
    detail::fail("{} takes {} {} as {}, and it is {}", name, side, i, *dtype, specs[i]);
  return specs[i];
}

}  // namespace

const Spec& Buffers::operand_spec(std::size_t i) const {
  return spec_at(name_, "operand", operands_, i);
}

const Spec& Buffers::result_spec(std::size_t i) const {
  return spec_at(name_, "result", results_, i);
}

const void* Buffers::operand_data(std::size_t i, DType dtype) const {
  spec_at(name_, "operand", operands_, i, dtype);
  return data_[i];
}

void* Buffers::result_data(std::size_t i, DType dtype) const {
  spec_at(name_, "result", results_, i, dtype);
  return data_[operands_.size() + i];
}

}  // namespace cotan
