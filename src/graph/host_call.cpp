#include "graph/host_call.hpp"

#include "core/gpu.hpp"
#include "graph/array.hpp"

#include <algorithm>

namespace cotan::detail {

HostFunction on_any_device(HostFunction function, std::span<const Spec> operands,
                           std::span<const Spec> results) {
  std::vector<Spec> specs(operands.begin(), operands.end());
  specs.insert(specs.end(), results.begin(), results.end());
  return [function = std::move(function), specs = std::move(specs), first_result = operands.size()](
             loops::CallFrame& frame, std::span<void* const> data) {
    if (frame.gpu == nullptr) return function(frame, data);
    std::vector<Buffer> copies;
    SmallVector<void*, 8> pointers;
    for (std::size_t i = 0; i < specs.size(); ++i) {
      pointers.push_back(copies.emplace_back(byte_size(specs[i])).data());
      if (i < first_result) frame.gpu->download(pointers[i], data[i], byte_size(specs[i]));
    }
    function(frame, pointers);
    for (std::size_t i = first_result; i < specs.size(); ++i)
      frame.gpu->upload(data[i], pointers[i], byte_size(specs[i]));
  };
}

Shape named_sizes_in(std::span<const Spec> operands, std::span<const Spec> results) {
  Shape named;
  for (const std::span<const Spec> specs : {operands, results})
    for (const Spec& spec : specs)
      for (const Dim size : spec.shape)
        if (!size.is_constant() && !named.contains(size)) named.push_back(size);
  return named;
}

std::vector<Spec> with_values(std::vector<Spec> specs, const Shape& named,
                              const loops::Bits* values) {
  for (Spec& spec : specs)
    for (Dim& size : spec.shape)
      if (!size.is_constant())
        size = loops::unpack<std::int64_t>(values[std::ranges::find(named, size) - named.begin()]);
  return specs;
}

}  // namespace cotan::detail
