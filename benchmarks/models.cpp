// Times the pretrained examples as peers/models.py times PyTorch, and prints one line of JSON.
//
// Usage: models FOLDER
#include "gpt2/model.hpp"
#include "measure.hpp"
#include "resnet/model.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <cstring>
#include <thread>

namespace {

constexpr int new_tokens = 64;

double bytes_in(const gpt2::Model& model) {
  double bytes = 0;
  for (const cotan::Array& leaf : cotan::tree_leaves(model)) bytes += 4.0 * leaf.size().value();
  return bytes;
}

// From the first new token to the last, which leaves out the prompt and compiling.
double seconds_a_token(const gpt2::Model& model) {
  Clock::time_point first;
  int count = 0;
  gpt2::generate(model, {464, 27255, 286, 257, 2163, 4952, 514}, new_tokens + 1, {.temperature = 0},
                 [&](int) {
                   if (count++ == 0) first = Clock::now();
                   return true;
                 });
  return seconds_since(first) / new_tokens;
}

double peak_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

// How fast all threads read memory, with the C library's vector code. No byte is the one it seeks.
double bytes_read_a_second(double bytes) {
  const std::size_t threads = cotan::num_threads(),
                    share = static_cast<std::size_t>(bytes) / threads;
  const std::vector<char> memory(threads * share, 1);
  const auto read_all = [&] {
    std::vector<std::jthread> readers;
    for (std::size_t i = 0; i < threads; ++i)
      readers.emplace_back([&, i] {
        if (std::memchr(&memory[i * share], 0, share) != nullptr) std::abort();
      });
  };
  return bytes / best_time([&](long times) {
           while (times-- > 0) read_all();
         });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::filesystem::path folder = argv[1];
  const auto model = gpt2::Model::load(folder / "gpt2");
  const double token_s =
      std::min({seconds_a_token(model), seconds_a_token(model), seconds_a_token(model)});
  const double peak = peak_bytes(), weights = bytes_in(model);

  const Measurement image = measure(resnet::load(folder / "resnet18.a1_in1k"),
                                    resnet::Image(cotan::ones({1, 3, 224, 224})));
  fmt::print(
      R"({{"token_s": {}, "peak_bytes": {}, "weight_bytes": {}, "bytes_read_a_second": {}, "image_s": {}, "first_image_s": {}}})"
      "\n",
      token_s, peak, weights, bytes_read_a_second(weights), image.best_s, image.first_call_s);
}
