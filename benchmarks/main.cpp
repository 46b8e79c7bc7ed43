// Runs workloads and prints a JSON line for each. compare.py runs this beside the peers.
#include "workloads.hpp"

#include <algorithm>
#include <iomanip>
#include <iostream>

namespace {

constexpr const char* usage = R"(Usage: workloads [--device DEVICE] [--once] NAME...
       workloads [--device DEVICE] --describe
       workloads --list
--once makes only the first call of each workload, and --describe names the device.
)";

// Keeps the back end's start-up out of the first call, as the peers' script does for JAX.
void warm_up() {
  (void)cotan::jit([](cotan::Array x) { return cotan::cos(x); })(
      cotan::scalar(1.0).to(cotan::default_device()));
  // The peers start cuBLAS here too. This product is large enough to go to it.
  if (cotan::default_device().kind() == cotan::DeviceKind::cuda)
    (void)cotan::matmul(cotan::ones({256, 256}), cotan::ones({256, 256}));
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
  std::vector<std::string_view> names;
  for (int i = 1; i < argc; ++i) {
    const std::string_view argument = argv[i];
    if (argument == "--device" && i + 1 < argc)
      cotan::set_default_device(cotan::device_named(argv[++i]));
    else if (argument == "--once")
      measures_steady_state = false;
    else
      names.push_back(argument);
  }
  if (names == std::vector<std::string_view>{"--describe"}) {
    std::cout << cotan::default_device() << " (" << cotan::default_device().name() << ")\n";
    return 0;
  }
  if (names == std::vector<std::string_view>{"--list"}) {
    for (const Workload& workload : workloads) std::cout << workload.name << '\n';
    return 0;
  }
  const auto find = [](std::string_view name) {
    return std::ranges::find(workloads, name, &Workload::name);
  };
  if (names.empty() || std::ranges::count(names, workloads.end(), find) > 0) {
    std::cerr << usage;
    return 2;
  }
  warm_up();
  for (const std::string_view name : names) print_json(name, find(name)->run());
} catch (const cotan::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
