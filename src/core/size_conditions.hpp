// What a program takes for granted about its named sizes. Each is checked whenever it is entered.
#pragma once

#include "core/dim.hpp"

#include <cotan/detail/function_ref.hpp>

namespace cotan::detail {

struct SizeCondition {
  enum class Kind : std::uint8_t { zero, not_negative };

  Dim size;
  Kind kind;
  std::string what;  // "a slice from 2 needs n - 2 to be at least 0"
  Location location;
};

/// Gathers the conditions that this thread's tracing and compiling rely on, while it lives.
class SizeConditions {
 public:
  SizeConditions();
  SizeConditions(const SizeConditions&) = delete;
  SizeConditions& operator=(const SizeConditions&) = delete;
  ~SizeConditions();

  std::vector<SizeCondition> list;

 private:
  SizeConditions* outer_;
};

/// False if the size is a number that breaks the condition. Otherwise it holds, or is noted.
bool assume(Dim size, SizeCondition::Kind kind, FunctionRef<std::string()> what);
/// Notes conditions again, for a trace that is being reused.
void assume_all(std::span<const SizeCondition> conditions);

}  // namespace cotan::detail
