#include "runtime/options.hpp"

#include <utility>

namespace cotan::detail {
namespace {

constinit thread_local const CompileOptions* scoped_options = nullptr;

}  // namespace

CompileOptions current_options() {
  return scoped_options != nullptr ? *scoped_options : CompileOptions{};
}

OptionsScope::OptionsScope(const CompileOptions& options)
    : options_(options), outer_(std::exchange(scoped_options, &options_)) {}
OptionsScope::~OptionsScope() { scoped_options = outer_; }

}  // namespace cotan::detail
