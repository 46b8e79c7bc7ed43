#include "runtime/options.hpp"

#include <utility>

namespace cotan::detail {
namespace {

constinit thread_local const EngineOptions* scoped_options = nullptr;

}  // namespace

EngineOptions current_options() {
  return scoped_options != nullptr ? *scoped_options : EngineOptions{};
}

OptionsScope::OptionsScope(const EngineOptions& options)
    : options_(options), outer_(std::exchange(scoped_options, &options_)) {}
OptionsScope::~OptionsScope() { scoped_options = outer_; }

}  // namespace cotan::detail
