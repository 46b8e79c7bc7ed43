#include "libraries/distributed/exchanges.hpp"

#include <cotan/detail/readable.hpp>

namespace cotan::distributed::impl {
namespace {

using detail::Effects;
using enum Exchange;

std::string name_of(Exchange exchange, int number) {
  constexpr std::string_view names[] = {"all_reduce",     "total",          "all_gather",
                                        "gather",         "reduce_scatter", "all_to_all",
                                        "broadcast from", "shift by"};
  const std::string name(names[static_cast<std::size_t>(exchange)]);
  return exchange >= broadcast ? fmt::format("{} {}", name, number) : name;
}

bool takes_rank_axis(Exchange exchange) {
  return exchange == reduce_scatter || exchange == all_to_all;
}
bool gives_rank_axis(Exchange exchange) {
  return exchange == all_gather || exchange == gather || exchange == all_to_all;
}

void run(Link& link, Exchange exchange, int number, const std::string& note,
         const Buffers& buffers) {
  const Spec& spec = buffers.operand_spec(0);
  const void* const from = Effects::data_of(buffers)[0];
  void* const to = Effects::data_of(buffers)[1];
  const std::size_t bytes = bytes_in(spec) / (takes_rank_axis(exchange) ? link.size : 1);
  const Turn turn;
  link.agree(fmt::format("{} of {}{}", name_of(exchange, number), to_string(spec), note));
  switch (exchange) {
    case all_reduce:
    case total: return link.sum(from, to, bytes, spec.dtype);
    case all_gather:
    case gather: return link.gather(from, to, bytes);
    case reduce_scatter: return link.scatter_sum(from, to, bytes, spec.dtype);
    case all_to_all: return link.exchange(from, to, bytes);
    case broadcast: return link.broadcast(from, to, bytes, number);
    case shift: return link.shift(from, to, bytes, number);
  }
}

Array bind_back(Group& group, Exchange exchange, const Array& cotangent, int number = 0) {
  return bind_exchange(group, exchange, cotangent, number, std::string(for_a_gradient));
}

Array transposed(Group& group, Exchange exchange, int number, const Array& cotangent) {
  const Link& link = group.link;
  switch (exchange) {
    case all_reduce:
    case all_to_all: break;
    case total: return bind_shared(group, cotangent);
    case all_gather: return bind_back(group, reduce_scatter, cotangent);
    case gather: return bind_shared(group, cotangent)(link.rank);
    case reduce_scatter: return bind_back(group, all_gather, cotangent);
    // Every rank keeps a derivative, so that all of them go on to the same collectives.
    case broadcast: return where(link.rank == number, bind_back(group, all_reduce, cotangent), 0);
    case shift: return bind_back(group, shift, cotangent, (link.size - number) % link.size);
  }
  return bind_back(group, exchange, cotangent);
}

Primitive define(Group& group, Exchange exchange, int number, const std::string& note) {
  const auto types = [&group, exchange](std::vector<Spec> specs) {
    if (takes_rank_axis(exchange)) specs[0].shape.erase(0);
    if (gives_rank_axis(exchange)) specs[0].shape.insert(0, group.link.size);
    return specs;
  };
  const auto transpose = [=, &group](const List&, const List& cotangents) {
    return transposed(group, exchange, number, cotangents[0]);
  };
  const auto batch = [=, &group](const List& lanes, const std::vector<bool>&) {
    const Array y = bind_exchange(group, exchange,
                                  takes_rank_axis(exchange) ? swapaxes(lanes[0], 0, 1) : lanes[0],
                                  number, note);
    return List{gives_rank_axis(exchange) ? swapaxes(y, 0, 1) : y};
  };
  return Effects::define(name_of(exchange, number), types,
                         std::bind_front(run, std::ref(group.link), exchange, number, note),
                         {.transpose = transpose, .batch = batch},
                         {.takes_memory_of = mpi_takes_memory_of});
}

}  // namespace

Array summable(const Array& x) {
  return is_floating(x.dtype()) ? x.astype(promote_types(x.dtype(), f32)) : sum(x, Axes({}));
}

Array bind_exchange(Group& group, Exchange exchange, const Array& x, int number, std::string note) {
  const bool sums = exchange == all_reduce || exchange == total || exchange == reduce_scatter;
  const Array terms = sums ? summable(x) : x;
  if (terms.dtype() != x.dtype())
    note.insert(0, fmt::format(" widened from {}", to_string(x.dtype())));
  Array y = terms.astype(terms.dtype());
  if (group.link.size > 1)
    y = group.op(name_of(exchange, number) + note,
                 [&] { return define(group, exchange, number, note); })({y}, Location())[0];
  else if (takes_rank_axis(exchange) != gives_rank_axis(exchange))
    y = takes_rank_axis(exchange) ? y(0) : expand_dims(y, 0);
  return is_floating(x.dtype()) ? y.astype(x.dtype()) : y;
}

Array bind_shared(Group& group, const Array& x) {
  if (group.link.size == 1 || !is_floating(x.dtype()) || detail::current_trace() == 0) return x;
  return group.op("shared", [&] {
    const auto transpose = [&group](const List&, const List& cotangents) {
      return bind_back(group, total, cotangents[0]);
    };
    const auto batch = [&group](const List& lanes, const std::vector<bool>&) {
      return List{bind_shared(group, lanes[0])};
    };
    return Primitive("shared", [](const List& same) { return same; },
                     {.transpose = transpose, .batch = batch});
  })({x}, Location())[0];
}

void bind_require_same(Group& group, const std::string& name, const List& arrays) {
  if (group.link.size == 1) return;
  const auto compare = [&link = group.link, name](const Buffers& buffers) {
    const std::span<void* const> data = Effects::data_of(buffers);
    std::string call = name;
    for (std::size_t i = 0; i + 1 < data.size(); ++i) {
      const Spec& spec = buffers.operand_spec(i);
      call += fmt::format("{} {} with digest {:x}", i == 0 ? " of" : ",", to_string(spec),
                          digest_of({static_cast<const char*>(data[i]), bytes_in(spec)}));
    }
    buffers.result<bool>(0)[0] = true;
    const Turn turn;
    link.agree(call);
  };
  const auto token = [](const std::vector<Spec>&) { return std::vector<Spec>{{bool_}}; };
  (void)group.op(name, [&] { return Effects::define(name, token, compare, {}, {}); })(arrays,
                                                                                      Location());
}

}  // namespace cotan::distributed::impl
