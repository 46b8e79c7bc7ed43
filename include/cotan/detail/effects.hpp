// Foreign calls that keep their order, and are never dropped or merged.
#pragma once

#include <cotan/device.hpp>
#include <cotan/extend.hpp>

namespace cotan::detail {

struct EffectOptions {
  /// It runs as soon as its operands can be had, ahead of work that it does not need.
  bool starts_early = false;
  /// Where this holds, a compiled program waits for the GPU and passes its own addresses.
  bool (*takes_memory_of)(Device) = nullptr;
};

struct Effects {
  static cotan::Primitive define(std::string name, cotan::Primitive::Types types,
                                 ForeignFunction function, Rules rules, EffectOptions options);
  /// The memory of each operand and then of each result, whatever their dtypes.
  static std::span<void* const> data_of(const Buffers& buffers) { return buffers.data_; }
  /// It grows whenever this thread runs or records one.
  static std::uint64_t count();
};

}  // namespace cotan::detail
