// A compiled program hands each bucket to the courier as soon as its arrays are ready, and sums
// the last itself. A gradient's last arrays are ready first, so the buckets run backwards.
#include "libraries/distributed/exchanges.hpp"

#include <cotan/detail/readable.hpp>

#include <cstring>

namespace cotan::distributed {
namespace impl {
namespace {

using detail::Effects;

void fill(Bucket& bucket, Link& link, const Buffers& buffers, std::size_t count) {
  bucket.link = &link;
  bucket.dtype = buffers.operand_spec(0).dtype;
  bucket.call = "average of";
  for (std::size_t i = 0; i < count; ++i) {
    const auto* const data = static_cast<const char*>(Effects::data_of(buffers)[i]);
    bucket.bytes.insert(bucket.bytes.end(), data, data + bytes_in(buffers.operand_spec(i)));
    bucket.call += " " + to_string(buffers.operand_spec(i));
  }
}

// Gives a token, which the finish takes so that neither is ever kept without the other.
Array start_bucket(Group& group, const List& arrays, bool is_first) {
  const auto send = [&link = group.link, is_first](const Buffers& buffers) {
    const Turn turn(!is_first);
    Bucket& bucket = turn.courier().next();
    fill(bucket, link, buffers, Effects::data_of(buffers).size() - 1);
    bucket.call += " with more to come";  // the last bucket takes other MPI calls
    turn.courier().send();
    buffers.result<bool>(0)[0] = true;
  };
  const auto token = [](const std::vector<Spec>&) { return std::vector<Spec>{{bool_}}; };
  return group.op(is_first ? "start first" : "start next", [&] {
    return Effects::define("start_average", token, send, {}, {.starts_early = true});
  })(arrays, Location())[0];
}

// The sums of `all`, of which `last` are the ones that have not been started.
List finish_buckets(Group& group, List last, const List& tokens, const List& all) {
  const auto finish = [&link = group.link, count = last.size(), continues = !tokens.empty(),
                       first_result = last.size() + tokens.size()](const Buffers& buffers) {
    const Turn turn(continues);
    Bucket& own = turn.courier().next();
    fill(own, link, buffers, count);
    std::vector<const Bucket*> buckets = turn.courier().collect();
    link.agree(own.call);
    link.sum(own.bytes.data(), own.bytes.data(), own.bytes.size(), own.dtype);
    buckets.push_back(&own);
    std::size_t result = 0;
    for (const Bucket* bucket : buckets)
      for (std::size_t at = 0; at < bucket->bytes.size(); ++result) {
        const std::size_t bytes = bytes_in(buffers.result_spec(result));
        std::memcpy(Effects::data_of(buffers)[first_result + result], &bucket->bytes[at], bytes);
        at += bytes;
      }
  };
  std::vector<Spec> specs;
  std::string key = fmt::format("finish {} {}", last.size(), tokens.size());
  for (const Array& x : all) key += to_string(specs.emplace_back(spec_of(x)));
  last.insert(last.end(), tokens.begin(), tokens.end());
  return group.op(key, [&] {
    return Effects::define("finish_average", [specs](const std::vector<Spec>&) { return specs; },
                           finish, {}, {});
  })(last, Location());
}

List sum_in_buckets(Group& group, const List& terms, std::int64_t bucket_bytes) {
  List bucket, tokens;
  std::int64_t bytes = 0;
  for (const Array& x : terms) {
    if (!bucket.empty() && (bytes >= bucket_bytes || x.dtype() != bucket[0].dtype())) {
      tokens.push_back(start_bucket(group, std::exchange(bucket, {}), tokens.empty()));
      bytes = 0;
    }
    bucket.push_back(x);
    bytes += x.size().is_constant() ? static_cast<std::int64_t>(bytes_in(spec_of(x))) : 0;
  }
  return finish_buckets(group, bucket, tokens, terms);
}

List sum_each(Group& group, List terms) {
  for (Array& x : terms) x = bind_exchange(group, Exchange::all_reduce, x);
  return terms;
}

List sum_all(Group& group, const List& terms, std::int64_t bucket_bytes) {
  if (!detail::is_staging() || group.link.size == 1) return sum_each(group, terms);
  const auto body = [=, &group](const List& all) {
    return sum_in_buckets(group, all, bucket_bytes);
  };
  const auto jvp = [&group](const List&, const List&, const List& tangents) {
    return sum_each(group, tangents);
  };
  const auto batch = [=, &group](List lanes, const std::vector<bool>& is_batched) {
    const Dim count = lanes[std::ranges::find(is_batched, true) - is_batched.begin()].shape(0);
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      Shape shape = lanes[i].shape();
      if (!is_batched[i]) shape.insert(0, count);
      lanes[i] = broadcast_to(lanes[i], shape);
    }
    return sum_all(group, lanes, bucket_bytes);
  };
  return group.op(fmt::format("average {}", bucket_bytes),
                  [&] { return Primitive("average", body, {.jvp = jvp, .batch = batch}); })(terms);
}

}  // namespace
}  // namespace impl

using namespace impl;

Communicator::Arrays Communicator::average_leaves(Arrays leaves, const AverageOptions& options,
                                                  Location location) const {
  const CallSite site(location);
  const Array& weight = options.weight;
  if (weight.has_value() && weight.ndim() != 0)
    fail("average needs a .weight that is a scalar, not {}", to_string(spec_of(weight)));
  std::vector<Array*> floats;
  for (auto leaf = leaves.rbegin(); leaf != leaves.rend(); ++leaf)
    if (is_floating(leaf->dtype())) floats.push_back(&*leaf);
  if (floats.empty() || size() == 1) return leaves;
  std::ranges::stable_partition(floats, [](const Array* x) { return x->dtype() != f64; });

  // A rank with no examples has a mean of NaN, and no say.
  List terms;
  for (const Array* leaf : floats) {
    const Array x = summable(*leaf);
    terms.push_back(weight.has_value() ? where(weight == 0, 0, x * weight.astype(x.dtype())) : x);
  }
  if (weight.has_value()) terms.push_back(weight.astype(terms.back().dtype()));
  const List sums = sum_all(*group_, terms, options.bucket_bytes);
  for (std::size_t i = 0; i < floats.size(); ++i) {
    const Array divisor = weight.has_value() ? sums.back().astype(sums[i].dtype()) : Array(size());
    *floats[i] = (sums[i] / divisor).astype(floats[i]->dtype());
  }
  return leaves;
}

}  // namespace cotan::distributed
