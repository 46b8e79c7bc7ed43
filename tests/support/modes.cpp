#include "support/modes.hpp"

namespace cotan::test {
namespace {

testing::ScopedTrace trace(const Mode& mode, Location location) {
  return {location.file_name(), static_cast<int>(location.line()), mode.name};
}

/// "name.cpp:12".
std::string file_and_line(Location location) {
  const std::string path = location.file_name();
  return path.substr(path.find_last_of('/') + 1) + ':' + std::to_string(location.line());
}

}  // namespace

Array call(const Op& op, Arrays operands) {
  operands.resize(3);
  return op(operands[0], operands[1], operands[2]);
}

Function as_function(Op op) {
  return [op = std::move(op)](const Arrays& operands) { return Arrays{call(op, operands)}; };
}

Arrays to_arrays(const std::vector<Host>& hosts) {
  Arrays arrays;
  for (const Host& host : hosts) arrays.push_back(to_array(host));
  return arrays;
}

Arrays gradients(const std::function<Array(const Arrays&)>& f, const Arrays& inputs) {
  return grad([&](const Arrays& traced) { return f(traced); })(inputs);
}

Arrays Mode::run(const Function& f, const Arrays& inputs) const {
  const detail::OptionsScope scope({.engine = engine});
  // On a GPU, eager ops have only their operands to tell them where to run.
  const Device device = engine == detail::EngineChoice::interpreter ? cpu() : test_device();
  const DefaultDevice default_device(jitted ? device : cpu());
  const Arrays placed = device_put(inputs, device);
  const auto typed = [&](const Arrays& traced) { return f(traced); };
  if (route) return route(make_graph(typed, placed), placed);
  return jitted ? jit(typed)(placed) : f(placed);
}

void expect_result(const Op& op, const Arrays& operands, const Host& expected, const Margin& margin,
                   Location location) {
  for (const Mode& mode : every_mode) {
    const auto where = trace(mode, location);
    EXPECT_TRUE(matches(to_host(mode.run(as_function(op), operands)[0]), expected, margin));
  }
}

void expect_error(const Mode& mode, const Op& op, const Arrays& operands,
                  const std::vector<std::string>& parts, Location location) {
  const auto where = trace(mode, location);
  try {
    mode.run(as_function(op), operands);
    ADD_FAILURE() << "there was no error";
  } catch (const Error& error) {
    const std::string message = error.what();
    const std::string cause = message.substr(0, message.rfind("\n  at "));
    for (const std::string& part : parts) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, cause);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, file_and_line(location), message);
  }
  const Arrays afterwards = mode.run(as_function(OP(a + a)), {to_array(list({1, 2}))});
  EXPECT_TRUE(matches(to_host(afterwards[0]), list({2, 4})));
}

void expect_error(const Op& op, const Arrays& operands, const std::vector<std::string>& parts,
                  Location location) {
  for (const Mode& mode : every_mode) expect_error(mode, op, operands, parts, location);
}

}  // namespace cotan::test
