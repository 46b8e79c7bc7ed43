#include "grid.hpp"

#include "erfinv.hpp"
#include "fiber.hpp"
#include "memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <iterator>
#include <numeric>
#include <span>

namespace stand_in {
namespace {

constexpr unsigned warp_size = 32;
constexpr std::size_t stack_bytes = 1 << 20;  // CUDA allows a thread 512 KiB
constexpr std::size_t stack_guard_bytes = 1 << 20;

std::uint64_t random_bits() {  // SplitMix64
  std::uint64_t z = machine().seed += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

// Calls `visit` on each number below `count`, in an order that needs no table.
template <class Visit>
void scrambled(std::uint64_t count, Visit visit) {
  std::uint64_t at = random_bits() % count, step = random_bits() % count;
  while (std::gcd(step, count) != 1) ++step;
  for (std::uint64_t i = 0; i < count; ++i) {
    visit(at);
    at += step;
    if (at >= count) at -= count;
  }
}

Dim3 unravel(std::uint64_t index, Dim3 size) {
  return {unsigned(index % size.x), unsigned(index / size.x % size.y),
          unsigned(index / size.x / size.y)};
}

// A thread holds a stack only from its start to its end, so a kernel that never waits needs one.
struct Stack {
  char* memory;
  std::size_t bytes;
  Fiber fiber;
};

enum class State { ready, at_barrier, at_shuffle, done };

struct Thread {
  Dim3 index;
  State state;
  Stack* stack;
  void* first_frame;
  Site site;
  unsigned mask;
  int lanes;
  unsigned long long sent, received;
};

bool wait_together(const Thread& a, const Thread& b) {
  return a.state == b.state && a.site.path == b.site.path;
}

struct Scheduler {
  Fiber fiber;
  std::vector<Stack*> idle;
  std::size_t stacks = 0;
  std::vector<Thread> threads;
  const Device* device = nullptr;
  const Grid* grid = nullptr;
  Thread* current = nullptr;
  Result fault = success;
  char fault_text[128] = {};
};

// Never destroyed, since static destructors may still run kernels.
Scheduler& scheduler = *new Scheduler;

void suspend(State state) {
  scheduler.current->state = state;
  scheduler.current->stack->fiber.switch_to(scheduler.fiber);
}

void run_threads() {
  for (;;) {
    scheduler.grid->kernel.run(scheduler.grid->arguments);
    suspend(State::done);
  }
}

void recycle(Stack* stack) {
  stack->fiber.prepare(stack->memory, stack->bytes, run_threads);
  scheduler.idle.push_back(stack);
}

Stack* take_stack() {
  if (scheduler.idle.empty()) {
    void* mapping = mmap(nullptr, stack_guard_bytes + stack_bytes, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) reject(launch_failed, "the host has no room for a thread's stack");
    char* memory = static_cast<char*>(mapping) + stack_guard_bytes;
    mprotect(memory, stack_bytes, PROT_READ | PROT_WRITE);
    // The tops are staggered, or they would all compete for the same sets of the cache.
    recycle(new Stack{memory, stack_bytes - scheduler.stacks++ % 64 * 448});
  }
  Stack* stack = scheduler.idle.back();
  scheduler.idle.pop_back();
  return stack;
}

// Leaves the running thread for good.
template <class... Values>
void abandon(Result result, const char* format, Values... values) {
  scheduler.fault = result;
  std::snprintf(scheduler.fault_text, sizeof scheduler.fault_text, format, values...);
  suspend(State::ready);
}

void barrier(Site site) {
  scheduler.current->site = site;
  suspend(State::at_barrier);
}

unsigned long long shuffle_xor(Site site, unsigned mask, unsigned long long value, int lanes) {
  Thread& thread = *scheduler.current;
  thread.site = site;
  thread.mask = mask;
  thread.lanes = lanes;
  thread.sent = value;
  suspend(State::at_shuffle);
  return thread.received;
}

void fault(Fault kind, int line) {
  switch (kind) {
    case Fault::misaligned: return abandon(misaligned_address, "is misaligned at line %d", line);
    case Fault::out_of_bounds:
      return abandon(illegal_address, "overruns an array at line %d", line);
    case Fault::trap: return abandon(launch_failed, "traps at line %d", line);
  }
}

constexpr Services services{barrier, shuffle_xor, fault, erfinv};

// While it lives, a signal that a kernel raises becomes a fault.
class SignalTrap {
 public:
  SignalTrap() {
    static char spare[1 << 18];  // the kernel may have overflowed its own stack
    const stack_t stack{.ss_sp = spare, .ss_size = sizeof spare};
    sigaltstack(&stack, &previous_stack_);
    owner_ = gettid();
    struct sigaction action = {};
    action.sa_sigaction = handle;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;  // the handler may not return
    for (std::size_t i = 0; i < std::size(signals_); ++i)
      sigaction(signals_[i], &action, &previous_[i]);
  }
  SignalTrap(const SignalTrap&) = delete;
  SignalTrap& operator=(const SignalTrap&) = delete;
  ~SignalTrap() {
    restore_handlers();
    sigaltstack(&previous_stack_, nullptr);
  }

 private:
  static void restore_handlers() {
    for (std::size_t i = 0; i < std::size(signals_); ++i)
      sigaction(signals_[i], &previous_[i], nullptr);
  }

  static void handle(int signal, siginfo_t* info, void*) {
    // The host's own crash happens again on return, and reaches whoever would have had it.
    if (gettid() != owner_ || scheduler.current == nullptr) return restore_handlers();
    if (signal == SIGFPE) return abandon(launch_failed, "%s", "has an undefined integer division");
    if (signal == SIGILL) return abandon(launch_failed, "%s", "reaches an illegal instruction");
    if (!open_on_demand(*scheduler.device, Address(info->si_addr)))
      abandon(illegal_address, "touches %p, which is not the device's memory", info->si_addr);
  }

  static constexpr int signals_[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  static inline struct sigaction previous_[std::size(signals_)];
  static inline pid_t owner_;
  stack_t previous_stack_{};
};

[[noreturn]] void reject_thread(Result result, const Thread& thread, const char* text) {
  const Grid& grid = *scheduler.grid;
  reject(result, "%s: thread %td of block %u %s", grid.name, &thread - scheduler.threads.data(),
         grid.running.block.x, text);
}

[[noreturn]] void reject_absent(const Thread& absent, const Thread& waiting) {
  char text[128];
  std::snprintf(
      text, sizeof text, "%s the %s at line %d",
      absent.state == State::done ? "ends without reaching" : "waits somewhere other than",
      waiting.state == State::at_barrier ? "barrier" : "shuffle", waiting.site.line);
  reject_thread(launch_failed, absent, text);
}

void resume(Thread& thread) {
  if (thread.stack == nullptr) thread.stack = take_stack();
  Running& running = scheduler.grid->running;
  running.thread = thread.index;
  running.first_frame = thread.first_frame;
  scheduler.current = &thread;
  scheduler.fiber.switch_to(thread.stack->fiber);
  scheduler.current = nullptr;
  thread.first_frame = running.first_frame;
  if (scheduler.fault != success) reject_thread(scheduler.fault, thread, scheduler.fault_text);
  if (thread.state != State::done) return;
  scheduler.idle.push_back(thread.stack);
  thread.stack = nullptr;
}

// Returns a thread that the shuffle at `first` still needs, or completes it and returns null.
const Thread* try_shuffle(std::span<Thread> warp, const Thread& first) {
  const unsigned mask = first.mask;
  const auto is_named = [&](std::size_t lane) { return (mask >> lane & 1) != 0; };
  if (!is_named(&first - warp.data()))
    reject_thread(launch_failed, first, "shuffles with a mask that leaves it out");
  for (std::size_t lane = 0; lane < warp.size(); ++lane)
    if (is_named(lane) && !(wait_together(warp[lane], first) && warp[lane].mask == mask))
      return &warp[lane];
  for (std::size_t lane = 0; lane < warp.size(); ++lane) {
    if (!is_named(lane)) continue;
    const std::size_t source = lane ^ unsigned(warp[lane].lanes);
    if (source >= warp.size() || !is_named(source))
      reject_thread(launch_failed, warp[lane], "shuffles with a lane that takes no part");
    warp[lane].received = warp[source].sent;
    warp[lane].state = State::ready;
  }
  return nullptr;
}

// Runs until every lane has ended or is at a barrier.
void run_warp(std::span<Thread> warp) {
  for (bool moved = true; moved;) {
    const std::uint64_t bits = random_bits();
    for (unsigned i = 0; i < warp_size; ++i) {
      const std::size_t lane = (i * (bits | 1) + (bits >> 32)) % warp_size;
      if (lane < warp.size() && warp[lane].state == State::ready) resume(warp[lane]);
    }
    moved = false;
    const Thread *waiting = nullptr, *absent = nullptr;
    for (const Thread& thread : warp) {
      if (thread.state != State::at_shuffle) continue;
      waiting = &thread;
      absent = try_shuffle(warp, thread);
      moved = moved || absent == nullptr;
    }
    if (!moved && waiting != nullptr) reject_absent(*absent, *waiting);
  }
}

void run_block() {
  const Kernel& kernel = scheduler.grid->kernel;
  fill_with_garbage(kernel.shared_begin, kernel.shared_end - kernel.shared_begin);
  const std::span threads(scheduler.threads);
  for (;;) {
    for (Thread& thread : threads) thread.state = State::ready;
    scrambled((threads.size() + warp_size - 1) / warp_size, [&](std::size_t warp) {
      const std::span rest = threads.subspan(warp * warp_size);
      run_warp(rest.first(std::min<std::size_t>(warp_size, rest.size())));
    });
    const auto waiting = std::ranges::find(threads, State::at_barrier, &Thread::state);
    if (waiting == threads.end()) return;
    for (const Thread& thread : threads)
      if (!wait_together(thread, *waiting)) reject_absent(thread, *waiting);
  }
}

}  // namespace

void run_grid(const Device& device, const Grid& grid) {
  for (const Thread& thread : scheduler.threads)  // left waiting by a fault
    if (thread.stack != nullptr) recycle(thread.stack);
  scheduler.threads.clear();
  for (std::uint64_t i = 0; i < volume(grid.threads); ++i)
    scheduler.threads.push_back({.index = unravel(i, grid.threads)});
  scheduler.device = &device;
  scheduler.grid = &grid;
  scheduler.fault = success;
  grid.running = {.block_size = grid.threads, .grid_size = grid.blocks, .services = &services};

  const SignalTrap trap;
  scrambled(volume(grid.blocks), [&](std::uint64_t block) {
    grid.running.block = unravel(block, grid.blocks);
    run_block();
  });
}

}  // namespace stand_in
