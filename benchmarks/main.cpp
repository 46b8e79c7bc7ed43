// Runs workloads and prints a JSON line for each. compare.py runs this beside the peers.
#include "workloads.hpp"

#include <algorithm>
#include <iomanip>
#include <iostream>

namespace {

// Keeps the back end's start-up out of the first call, as the peers' script does for JAX.
void warm_up() {
  (void)cotan::jit([](cotan::Array x) { return cotan::cos(x); })(cotan::scalar(1.0));
}

void print_json(std::string_view name, const Measurement& measurement) {
  std::cout << std::setprecision(17) << R"({"workload": ")" << name << R"(", "peer": "cotan")"
            << R"(, "first_call_s": )" << measurement.first_call_s  //
            << R"(, "best_s": )" << measurement.best_s              //
            << R"(, "check": )" << measurement.check                //
            << R"(, "norm": )" << measurement.norm << "}\n";
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string_view> names(argv + 1, argv + argc);
  if (names == std::vector<std::string_view>{"--list"}) {
    for (const Workload& workload : workloads) std::cout << workload.name << '\n';
    return 0;
  }
  const auto find = [](std::string_view name) {
    return std::ranges::find(workloads, name, &Workload::name);
  };
  if (names.empty() || std::ranges::count(names, workloads.end(), find) > 0) {
    std::cerr << "Usage: workloads NAME... | --list\n";
    return 2;
  }
  warm_up();
  for (const std::string_view name : names) print_json(name, find(name)->run());
} catch (const cotan::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
