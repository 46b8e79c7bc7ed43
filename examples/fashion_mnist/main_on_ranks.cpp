// The same training under mpirun: each rank takes its share of every batch.
#include "demo.hpp"

#include <cotan/distributed.hpp>

int main(int argc, char** argv) {
  const cotan::distributed::Communicator world = cotan::distributed::world();
  return fashion_mnist::run_demo(
      argc, argv,
      {.size = world.size(),
       .reports = world.rank() == 0,
       .device = [&](std::string_view name) { return world.own_device(name); },
       .own_rows = [&](const cotan::Array& rows) { return world.own_rows(rows); },
       .average =
           [&](const fashion_mnist::LossAndSlopes& own, const cotan::Array& examples) {
             return world.average(own, {.weight = examples});
           }});
}
