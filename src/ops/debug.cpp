#include "ops/debug.hpp"

#include "graph/print.hpp"
#include "ops/branch.hpp"

#include <cotan/debug.hpp>
#include <cotan/reduce.hpp>

#include <cstring>
#include <iostream>

namespace cotan::detail {
namespace {

// The user's text, cut at each `{}`.
class Message final : public Payload {
 public:
  Message(std::string_view op, std::string_view format, std::size_t value_count) : format_(format) {
    for (std::size_t i = 0; i < format.size(); ++i) {
      const std::string_view pair = format.substr(i, 2);
      if (pair == "{}")
        pieces_.emplace_back();
      else
        pieces_.back() += format[i];
      if (pair == "{}" || pair == "{{" || pair == "}}") ++i;
    }
    if (pieces_.size() - 1 != value_count)
      fail("{} needs a {{}} for each of its {} values, and \"{}\" has {}", op, value_count, format,
           pieces_.size() - 1);
  }

  [[nodiscard]] const std::string& format() const { return format_; }
  [[nodiscard]] std::string with(std::span<const Array> values) const {
    std::string text = pieces_[0];
    for (std::size_t i = 0; i < values.size(); ++i)
      text += elements_to_string(stored(values[i])) + pieces_[i + 1];
    return text;
  }

  void append_key(Words& key) const override {
    for (const std::string& piece : pieces_) {
      key.push_back(piece.size());
      for (const char letter : piece) key.push_back(static_cast<unsigned char>(letter));
    }
  }

 private:
  std::string format_;
  std::vector<std::string> pieces_{1};
};

void print_line(const std::string& text) {
  std::cout << text + '\n' << std::flush;  // in one piece, as other threads may print too
}

void fail_check(const std::string& text) { fail("check failed: {}", text); }

Array copy_from(const void* data, const Spec& spec) {
  Array array = allocate_array(spec);
  const std::size_t bytes = spec.shape.count().value() * itemsize(spec.dtype);
  if (bytes > 0) std::memcpy(node_of(array).data, data, bytes);
  return array;
}

// An effect that hands its Message, filled in with its operands, to `deliver`.
Primitive messenger(std::string_view name, void (*deliver)(const std::string&), bool can_fail) {
  const auto host_call = [deliver](const Params& params, std::span<const Spec> operands,
                                   std::span<const Spec>, Location location) -> HostFunction {
    return [=, specs = std::vector(operands.begin(), operands.end())](loops::CallFrame&,
                                                                      std::span<void* const> data) {
      Arrays values;
      for (std::size_t i = 0; i < specs.size(); ++i) values.push_back(copy_from(data[i], specs[i]));
      *static_cast<bool*>(data.back()) = false;
      const BlameScope blame(location);
      deliver(params.payload_as<Message>().with(values));
    };
  };
  return {.name = name,
          .infer = [](const OperandSpecs&, const Params&) -> Specs { return {{bool_}}; },
          .lowering = {.host_call = host_call},
          .can_fail = can_fail,
          .is_effect = true};
}

}  // namespace

const Primitive print_p = messenger("print", print_line, false);
const Primitive failed_check_p = messenger("failed_check", fail_check, true);

const Savable debug_primitives{&print_p, &failed_check_p};

const std::string& message_of(const Params& params) {
  return params.payload_as<Message>().format();
}

Params message_params(std::string_view format, std::size_t operand_count) {
  return {.payload = std::make_shared<const Message>("a message", format, operand_count)};
}

void debug_print(Format format, std::initializer_list<Array> values) {
  const CallSite site(format.location);
  const auto message = std::make_shared<const Message>("debug::print", format.text, values.size());
  if (!is_staging()) return print_line(message->with(values));
  bind_all(print_p, values, {.payload = message});
}

void debug_check(const Array& condition, Format format, std::initializer_list<Array> values) {
  const CallSite site(format.location);
  const auto message = std::make_shared<const Message>("debug::check", format.text, values.size());
  if (spec_of(condition).dtype != bool_)
    fail("debug::check needs a bool condition, not {}", spec_of(condition));
  const Array holds = all(condition);
  if (!is_staging()) {
    if (!holds) fail_check(message->with(values));
    return;
  }
  // Inside a branch, so that a check that passes costs no call.
  bind_branch(cast(holds, i64), 2, [&](std::size_t has_passed) -> Arrays {
    const BlameScope blame(format.location);
    if (has_passed == 0) bind_all(failed_check_p, values, {.payload = message});
    return {false};
  });
}

}  // namespace cotan::detail
