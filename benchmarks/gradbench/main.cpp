// GradBench's protocol: a line of JSON out for each line in. See docs/gradbench.md.
#include "task.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <chrono>
#include <cmath>
#include <iostream>
#include <limits>
#include <span>
#include <stdexcept>

namespace gradbench {
namespace {

using Json = nlohmann::json;
using Clock = std::chrono::steady_clock;

const std::map<std::string, Eval*> evals{
    {"ba", ba},     {"det", det},       {"gmm", gmm},           {"hello", hello},
    {"ht", ht},     {"kmeans", kmeans}, {"llsq", llsq},         {"lse", lse},
    {"lstm", lstm}, {"ode", ode},       {"particle", particle}, {"saddle", saddle}};

Eval* find_eval(const Json& message) {
  const std::string name = message.at("module");
  if (!evals.contains(name)) throw std::invalid_argument("there is no module " + name);
  return evals.at(name);
}

void read_numbers(const Json& json, std::span<const std::size_t> sizes, std::vector<double>& out) {
  if (sizes.empty()) return out.push_back(json.get<double>());
  if (!json.is_array() || json.size() != sizes[0])
    throw std::invalid_argument("the rows of an array differ in length");
  for (const Json& item : json) read_numbers(item, sizes.subspan(1), out);
}

void read_fields(const Json& json, const std::string& name, Input& input) {
  if (json.is_object()) {
    for (const auto& [key, field] : json.items())
      read_fields(field, name.empty() ? key : name + '.' + key, input);
  } else if (json.is_boolean()) {
    read_fields(json.get<bool>() ? 1 : 0, name, input);
  } else {
    std::vector<std::size_t> sizes;
    const Json* first = &json;
    for (; first->is_array(); first = &first->front()) {
      sizes.push_back(first->size());
      if (first->empty()) break;
    }
    if (!first->is_number() && !first->is_array()) return;
    std::vector<double> numbers;
    read_numbers(json, sizes, numbers);
    input.fields[name] = ct::array(numbers, sizes);
  }
}

void write_numbers(std::span<const double> numbers, const ct::Shape& shape, std::size_t axis,
                   std::string& out) {
  if (axis == shape.size()) {
    out += std::isfinite(numbers[0]) ? fmt::to_string(numbers[0]) : "null";
    return;
  }
  const auto rows = static_cast<std::size_t>(shape[axis].value());
  out += '[';
  for (std::size_t i = 0; i < rows; ++i) {
    if (i > 0) out += ',';
    write_numbers(numbers.subspan(i * (numbers.size() / rows), numbers.size() / rows), shape,
                  axis + 1, out);
  }
  out += ']';
}

std::string timing(std::string_view name, std::chrono::nanoseconds time) {
  return fmt::format(R"({{"name":"{}","nanoseconds":{}}})", name, time.count());
}

std::string evaluate(const Json& message, const ct::CompileOptions& options) {
  Input input;
  read_fields(message.at("input"), "", input);
  const auto setting = [&](const std::string& name) {
    return input.fields.contains(name) ? input[name].item<double>() : 0;
  };
  const double min_runs = std::max(setting("min_runs"), 1.0);
  const std::chrono::duration<double> min_time(setting("min_seconds"));
  const Task task = find_eval(message)(message.at("function").get<std::string>(), input);

  Clock::time_point start = Clock::now();
  const ct::Executable program = task.compile(options);
  std::string timings = timing("compile", Clock::now() - start);
  Results results = program.evaluate(task.inputs);

  Clock::duration total{};
  for (double runs = 0; runs < min_runs || total < min_time; ++runs) {
    results.clear();
    start = Clock::now();
    results = program.evaluate(task.inputs);
    const Clock::duration time = Clock::now() - start;
    total += time;
    timings += ',' + timing("evaluate", time);
  }
  return fmt::format(R"(,"success":true,"output":{},"timings":[{}])", task.answer(results),
                     timings);
}

/// The fields of the response that follow its id.
std::string respond(const Json& message, const ct::CompileOptions& options) {
  try {
    const std::string kind = message.at("kind");
    if (kind == "start") return R"(,"tool":"cotan")";
    if (kind == "evaluate") return evaluate(message, options);
    if (kind != "define") return "";
    find_eval(message);
    return R"(,"success":true)";
  } catch (const std::exception& error) {
    return R"(,"success":false,"error":)" + Json(error.what()).dump();
  }
}

}  // namespace

Array Input::operator[](const std::string& name) const {
  if (!fields.contains(name)) throw std::invalid_argument("the input lacks the numbers " + name);
  return fields.at(name);
}

Array Input::indices(const std::string& name) const { return (*this)[name].astype(ct::i32); }

int Input::count(const std::string& name) const {
  const auto number = (*this)[name].item<double>();
  if (number < 1 || number > std::numeric_limits<int>::max() || number != std::floor(number))
    throw std::invalid_argument(fmt::format("{} must be a count from 1, not {}", name, number));
  return static_cast<int>(number);
}

std::string to_json(const Array& array) {
  std::string text;
  write_numbers(array.astype(ct::f64).to_vector<double>(), array.shape(), 0, text);
  return text;
}

std::string json_object(const std::map<std::string, std::string>& fields) {
  std::string text;
  for (const auto& [name, json] : fields)
    text += fmt::format(R"({}"{}":{})", text.empty() ? "" : ",", name, json);
  return '{' + text + '}';
}

void unknown_function(std::string_view function) {
  throw std::invalid_argument(fmt::format("the module has no function {}", function));
}

}  // namespace gradbench

int main(int argc, char** argv) try {
  const bool multithreaded = argc == 2 && std::string_view(argv[1]) == "--multithreaded";
  if (argc > 1 && !multithreaded) {
    std::cerr << "usage: gradbench [--multithreaded] < messages\n";
    return 2;
  }
  std::ios::sync_with_stdio(false);
  cotan::set_default_dtypes(cotan::f64);
  const cotan::CompileOptions options{.threads = multithreaded ? cotan::num_threads() : 1};
  for (std::string line; std::getline(std::cin, line);) {
    const auto message = nlohmann::json::parse(line);
    const std::string id = message.at("id").dump(), rest = gradbench::respond(message, options);
    std::cout << R"({"id":)" << id << rest << '}' << std::endl;
  }
} catch (const std::exception& error) {
  std::cerr << "gradbench: " << error.what() << '\n';
  return 1;
}
