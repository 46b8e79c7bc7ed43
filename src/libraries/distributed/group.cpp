#include "libraries/distributed/group.hpp"

#include <cotan/detail/readable.hpp>
#include <cotan/distributed/mpi.hpp>

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

namespace cotan::distributed {
namespace impl {
namespace {

bool holds(int (*query)(int*)) {
  int flag = 0;
  require_success(query(&flag));
  return flag != 0;
}

pid_t starter = 0;  // a forked child must not stop its parent's MPI

// Made once MPI runs, and never destroyed.
class Process {
 public:
  static Process& get() {
    static auto* const process = new Process;
    return *process;
  }

  std::mutex mutex;
  const bool is_for_any_thread = thread_level() >= MPI_THREAD_SERIALIZED;
  // A program that fails leaves its sums under way, while a user's own calls of MPI go on.
  Courier courier{starter != 0 ? is_for_any_thread : thread_level() == MPI_THREAD_MULTIPLE};

  Communicator adopt(MPI_Comm communicator) {
    auto* const group = new Group(communicator);
    if (links_.empty() && std::getenv("COTAN_THREADS") == nullptr)
      set_num_threads(std::max(1, num_threads() / group->link.sharing_cores));
    links_.push_back(&group->link);
    return Access::communicator(*group);
  }

 private:
  // MPI_Finalize first deletes the attributes of MPI_COMM_SELF, while everything still works.
  Process() {
    int key = 0;
    require_success(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leave, &key, nullptr));
    require_success(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
  }

  static int thread_level() {
    int level = 0;
    require_success(MPI_Query_thread(&level));
    return level;
  }

  static int leave(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
    try {
      const Turn turn;
      Link::leave(get().links_);
      return MPI_SUCCESS;
    } catch (const std::exception&) {
      return MPI_ERR_OTHER;
    }
  }

  std::vector<Link*> links_;
};

void stop_mpi(int status, void* /*unused*/) {
  int rank = 0, size = 1;
  if (getpid() != starter || holds(MPI_Finalized)) return;
  try {
    if (status == 0) const Turn waits_for_the_courier;
  } catch (const std::exception&) {  // the failure of a sum that nobody asked for
  }
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (status == 0 || size == 1) return (void)MPI_Finalize();
  std::cout.flush();
  std::cerr << fmt::format("cotan: rank {} ended with status {}, so the job ends\n", rank, status);
  MPI_Abort(MPI_COMM_WORLD, status);
}

void require_running() {
  if (holds(MPI_Finalized)) fail("MPI has stopped, and cannot be started again");
  if (!holds(MPI_Initialized)) fail("MPI has not been started");
}

}  // namespace

const Primitive& Group::op(const std::string& key, FunctionRef<Primitive()> define) {
  const std::lock_guard lock(mutex_);
  const auto known = ops_.find(key);
  return known != ops_.end() ? known->second : ops_.emplace(key, define()).first->second;
}

Turn::Turn(bool continues_buckets) {
  require_running();
  Process& process = Process::get();
  lock_ = std::unique_lock(process.mutex, std::try_to_lock);
  if (!lock_) fail("two threads are in collectives at once, so no order holds on every rank");
  if (!process.is_for_any_thread && !holds(MPI_Is_thread_main))
    fail("a collective on another thread needs MPI to be started with MPI_THREAD_SERIALIZED");
  if (!continues_buckets) (void)process.courier.collect();
}

Courier& Turn::courier() const { return Process::get().courier; }

// Open MPI and MPICH both answer under this name, where they know of CUDA at all.
bool mpi_takes_memory_of(Device device) {
  static const auto query =
      reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  return device.kind() == DeviceKind::cuda && query != nullptr && query() == 1;
}

std::vector<std::string> gather_texts(const Communicator& ranks, const std::string& call,
                                      const std::string& text) {
  if (detail::current_trace() != 0)
    fail("{} cannot run inside jit, grad or another transform", call);
  const Turn turn;
  Link& link = Access::group(ranks).link;
  link.agree(call);
  return link.gather(text);
}

void all_or_none(const Communicator& ranks, const std::string& call, FunctionRef<void()> action) {
  std::string own;
  try {
    action();
  } catch (const std::exception& error) {
    own = error.what();
    own = fmt::format("{} failed on rank {}: {}", call, ranks.rank(),
                      own.substr(own.starts_with("cotan: ") ? 7 : 0));
  }
  for (const std::string& message : gather_texts(ranks, call, own))
    if (!message.empty()) throw Error(message.substr(0, message.rfind("\n  at ")));
}

}  // namespace impl

using namespace impl;

Communicator from_mpi(MPI_Comm communicator, Location location) {
  const CallSite site(location);
  const Turn turn;
  int is_inter = 0;
  if (communicator != MPI_COMM_NULL) require_success(MPI_Comm_test_inter(communicator, &is_inter));
  if (communicator == MPI_COMM_NULL || is_inter != 0) fail("from_mpi needs an intracommunicator");
  MPI_Comm own = MPI_COMM_NULL;
  require_success(MPI_Comm_dup(communicator, &own));
  return Process::get().adopt(own);
}

Communicator world(Location location) {
  const CallSite site(location);
  static const Communicator all = [] {
    if (!holds(MPI_Initialized)) {
      if (gettid() != getpid())  // which is where it will be stopped
        throw Error("the first call of world() starts MPI, so it must be on the main thread");
      int level = 0;
      require_success(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level));
      starter = getpid();
      on_exit(stop_mpi, nullptr);
    }
    return from_mpi(MPI_COMM_WORLD);
  }();
  return all;
}

int Communicator::rank() const { return group_->link.rank; }
int Communicator::size() const { return group_->link.size; }
int Communicator::local_rank() const { return group_->link.local_rank; }

Communicator Communicator::split(int color, Location location) const {
  const CallSite site(location);
  all_or_none(*this, "split", [&] {
    if (color < 0) fail("a color must be at least 0, not {}", color);
  });
  const Turn turn;
  return Process::get().adopt(group_->link.split(color));
}

Device Communicator::own_device(std::string_view name, Location location) const {
  const Device named = device_named(name, location);
  if (named == cpu() || name.find(':') != std::string_view::npos) return named;
  std::vector<Device> alike = devices();
  std::erase_if(alike, [&](Device device) { return device.kind() != named.kind(); });
  return alike[static_cast<std::size_t>(local_rank()) % alike.size()];
}

}  // namespace cotan::distributed
