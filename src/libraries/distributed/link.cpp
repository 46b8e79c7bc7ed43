#include "libraries/distributed/link.hpp"

#include <sched.h>

#include <chrono>
#include <thread>

namespace cotan::distributed::impl {
namespace {

using namespace std::chrono_literals;

const std::string ending = "the end of its program";

// MPI's own waits spin for ever, and take a core from whatever shares it.
void wait_until(Waiting waiting, FunctionRef<void(int*)> test) {
  const auto patience =
      std::chrono::steady_clock::now() + (waiting == Waiting::eagerly ? 5ms : 0ms);
  int is_done = 0;
  for (test(&is_done); is_done == 0; test(&is_done))
    if (std::chrono::steady_clock::now() > patience) std::this_thread::sleep_for(50us);
}

void wait_for(MPI_Request& request, Waiting waiting) {
  wait_until(waiting, [&](int* is_done) {
    require_success(MPI_Test(&request, is_done, MPI_STATUS_IGNORE));
  });
}

MPI_Datatype summed_as(DType dtype) {
  if (is_floating(dtype)) return dtype == f32 ? MPI_FLOAT : MPI_DOUBLE;
  return itemsize(dtype) == 4 ? MPI_UINT32_T : MPI_UINT64_T;  // which wrap, as cotan's integers do
}

template <class Action>
void for_each_piece(const void* from, void* to, std::size_t bytes, Action action) {
  for (std::size_t at = 0; at < bytes; at += largest_piece)
    require_success(action(static_cast<const char*>(from) + at, static_cast<char*>(to) + at,
                           static_cast<int>(std::min(largest_piece, bytes - at))));
}

// One piece of each rank's part, where the parts lie `stride` bytes apart.
class StridedPiece {
 public:
  StridedPiece(int bytes, std::size_t stride) : count(bytes) {
    if (std::cmp_equal(bytes, stride)) return;
    MPI_Datatype dense = MPI_DATATYPE_NULL;
    require_success(MPI_Type_contiguous(std::exchange(count, 1), MPI_BYTE, &dense));
    require_success(MPI_Type_create_resized(dense, 0, static_cast<MPI_Aint>(stride), &type));
    MPI_Type_free(&dense);
    require_success(MPI_Type_commit(&type));
  }
  StridedPiece(const StridedPiece&) = delete;
  StridedPiece& operator=(const StridedPiece&) = delete;
  ~StridedPiece() {
    if (type != MPI_BYTE) MPI_Type_free(&type);
  }

  int count;
  MPI_Datatype type = MPI_BYTE;
};

}  // namespace

void require_success(int code) {
  if (code == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  MPI_Error_string(code, text, &length);
  fail("MPI failed: {}", text);
}

Link::Link(MPI_Comm communicator) : communicator_(communicator) {
  require_success(MPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN));
  require_success(MPI_Comm_rank(communicator, &rank));
  require_success(MPI_Comm_size(communicator, &size));
  int all = 0;
  require_success(MPI_Comm_size(MPI_COMM_WORLD, &all));
  is_whole_job = size == all;

  MPI_Comm host = MPI_COMM_NULL;
  int neighbours = 0;
  require_success(
      MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host));
  require_success(MPI_Comm_rank(host, &local_rank));
  require_success(MPI_Comm_size(host, &neighbours));
  cpu_set_t own{}, common{};
  sched_getaffinity(0, sizeof own, &own);
  std::vector<cpu_set_t> cores(neighbours);
  require_success(
      MPI_Allgather(&own, sizeof own, MPI_BYTE, cores.data(), sizeof own, MPI_BYTE, host));
  MPI_Comm_free(&host);
  for (int other = 0; other < neighbours; ++other) {
    CPU_AND(&common, &own, &cores[other]);
    sharing_cores += other != local_rank && CPU_COUNT(&common) > 0 ? 1 : 0;
  }
}

void Link::propose(const std::string& call, MPI_Request& request) {
  extremes_[0] = digest_of(call);
  extremes_[1] = ~extremes_[0];
  require_success(
      MPI_Iallreduce(MPI_IN_PLACE, extremes_, 2, MPI_UINT64_T, MPI_MAX, communicator_, &request));
}

void Link::agree(const std::string& call, Waiting waiting) {
  if (size == 1) return;
  if (ended_) fail("rank {} has ended, and rank {} is at {}", *ended_, rank, call);
  MPI_Request request = MPI_REQUEST_NULL;
  propose(call, request);
  wait_for(request, waiting);
  if (is_agreed()) return;

  const std::vector<std::string> calls = gather(call);
  if (const auto found = std::ranges::find(calls, ending); found != calls.end())
    ended_ = static_cast<int>(found - calls.begin());
  const auto other =
      std::ranges::find_if(calls, [&](const auto& each) { return each != calls[0]; });
  fail("the ranks disagree: rank 0 is at {}, and rank {} is at {}{}", calls[0],
       other - calls.begin(), *other,
       calls[0].ends_with(for_a_gradient) || other->ends_with(for_a_gradient)
           ? ". Every rank must differentiate a collective's operand and use its result: choose by "
             "rank with where, not if"
           : "");
}

void Link::leave(std::span<Link* const> links) {
  std::vector<MPI_Request> requests(links.size(), MPI_REQUEST_NULL);
  for (std::size_t i = 0; i < links.size(); ++i)
    if (links[i]->size > 1 && !links[i]->ended_) links[i]->propose(ending, requests[i]);
  for (int which = 0; which != MPI_UNDEFINED;) {
    wait_until(Waiting::eagerly, [&](int* is_done) {
      require_success(MPI_Testany(static_cast<int>(requests.size()), requests.data(), &which,
                                  is_done, MPI_STATUS_IGNORE));
    });
    if (which != MPI_UNDEFINED && !links[which]->is_agreed()) (void)links[which]->gather(ending);
  }
}

void Link::sum(const void* from, void* to, std::size_t bytes, DType dtype) const {
  for_each_piece(from, to, bytes, [&](const void* in, void* out, int length) {
    return MPI_Allreduce(in == out ? MPI_IN_PLACE : in, out,
                         length / static_cast<int>(itemsize(dtype)), summed_as(dtype), MPI_SUM,
                         communicator_);
  });
}

// Open MPI's own non-blocking sum goes up a tree and down again, which takes a slow link twice as
// long. Here each rank sums one part, and all send at once. Several slices travel together, since
// over TCP the leave to send a long message may queue behind one that goes the other way.
void Link::sum_gently(std::vector<char>& bytes, DType dtype, std::vector<char>& scratch) const {
  constexpr std::size_t most_slices = 16, least_part = 32 << 10;
  const std::size_t given = bytes.size(), unit = itemsize(dtype) * size;
  const std::size_t wanted = std::max(given / most_slices, least_part * size);
  const std::size_t step = std::max(unit, std::min(wanted, largest_piece) / unit * unit);
  bytes.resize((given + unit - 1) / unit * unit);
  scratch.resize(std::max(scratch.size(), bytes.size()));
  const auto part_at = [&](std::size_t at) {
    return static_cast<int>(std::min(step, bytes.size() - at) / size);
  };

  std::vector<MPI_Request> requests((bytes.size() + step - 1) / step);
  for (std::size_t at = 0; at < bytes.size(); at += step)
    require_success(MPI_Ialltoall(&bytes[at], part_at(at), MPI_BYTE, &scratch[at], part_at(at),
                                  MPI_BYTE, communicator_, &requests[at / step]));
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    const int part = part_at(at), count = part / static_cast<int>(itemsize(dtype));
    wait_for(requests[at / step], Waiting::gently);
    for (int other = 1; other < size; ++other)
      require_success(MPI_Reduce_local(&scratch[at + other * part], &scratch[at], count,
                                       summed_as(dtype), MPI_SUM));
    require_success(MPI_Iallgather(&scratch[at], part, MPI_BYTE, &bytes[at], part, MPI_BYTE,
                                   communicator_, &requests[at / step]));
  }
  for (MPI_Request& request : requests) wait_for(request, Waiting::gently);
  bytes.resize(given);
}

void Link::gather(const void* from, void* to, std::size_t bytes) const {
  for_each_piece(from, to, bytes, [&](const void* in, void* out, int length) {
    const StridedPiece piece(length, bytes);
    return MPI_Allgather(in, length, MPI_BYTE, out, piece.count, piece.type, communicator_);
  });
}

void Link::scatter_sum(const void* from, void* to, std::size_t bytes, DType dtype) const {
  const auto count = [&](std::size_t length) { return static_cast<int>(length / itemsize(dtype)); };
  if (bytes * size <= largest_piece)
    return require_success(
        MPI_Reduce_scatter_block(from, to, count(bytes), summed_as(dtype), MPI_SUM, communicator_));
  for (int root = 0; root < size; ++root)
    for_each_piece(from, to, bytes, [&](const char* in, void* out, int length) {
      return MPI_Reduce(in + root * bytes, out, count(length), summed_as(dtype), MPI_SUM, root,
                        communicator_);
    });
}

void Link::exchange(const void* from, void* to, std::size_t bytes) const {
  for_each_piece(from, to, bytes, [&](const void* in, void* out, int length) {
    const StridedPiece piece(length, bytes);
    return MPI_Alltoall(in, piece.count, piece.type, out, piece.count, piece.type, communicator_);
  });
}

// The root copies by a message to itself, which serves a GPU's memory too.
void Link::broadcast(const void* from, void* to, std::size_t bytes, int root) const {
  if (rank == root) shift(from, to, bytes, 0);
  for_each_piece(from, to, bytes, [&](const void*, void* out, int length) {
    return MPI_Bcast(out, length, MPI_BYTE, root, communicator_);
  });
}

void Link::shift(const void* from, void* to, std::size_t bytes, int steps) const {
  for_each_piece(from, to, bytes, [&](const void* in, void* out, int length) {
    return MPI_Sendrecv(in, length, MPI_BYTE, (rank + steps) % size, 0, out, length, MPI_BYTE,
                        (rank + size - steps) % size, 0, communicator_, MPI_STATUS_IGNORE);
  });
}

std::vector<std::string> Link::gather(const std::string& text) const {
  const std::uint64_t length = text.size();
  std::vector<std::uint64_t> lengths(size);
  gather(&length, lengths.data(), sizeof length);
  const std::size_t longest = std::ranges::max(lengths);
  std::string padded = text, all(longest * size, '\0');
  padded.resize(longest);
  gather(padded.data(), all.data(), longest);
  std::vector<std::string> texts;
  for (const std::uint64_t each : lengths)
    texts.push_back(all.substr(texts.size() * longest, each));
  return texts;
}

MPI_Comm Link::split(int color) const {
  MPI_Comm part = MPI_COMM_NULL;
  require_success(MPI_Comm_split(communicator_, color, rank, &part));
  return part;
}

}  // namespace cotan::distributed::impl
