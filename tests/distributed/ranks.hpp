// Every rank runs every test. Each knows the inputs of all, so it can work out the answer alone.
#pragma once

#include "support/inspect.hpp"

#include <cotan/distributed.hpp>

namespace cotan::test {

namespace dist = cotan::distributed;

#define EXPECT_CLOSE(actual, expected) \
  EXPECT_TRUE(matches(to_host(actual), to_host(expected), {1e-5, 1e-11, 1}))

class Ranks : public testing::Test {
 protected:
  const dist::Communicator world = dist::world();
  const int rank = world.rank(), size = world.size();

  /// A folder that all ranks share, and that is empty.
  std::filesystem::path fresh_folder(const std::string& name) const {
    const auto folder = std::filesystem::path("distributed_scratch") / std::to_string(size) /
                        std::to_string(world.broadcast(getpid()).item<int>()) / name;
    if (rank == 0) create_directories(folder);
    world.barrier();
    return folder;
  }

  static std::string error_of(const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      return error.what();
    }
    return "no error";
  }
};

#define EXPECT_ERROR(action, text)                                 \
  {                                                                \
    const std::string message = error_of([&] { (void)(action); }); \
    EXPECT_NE(message.find(text), std::string::npos) << message;   \
  }

}  // namespace cotan::test
