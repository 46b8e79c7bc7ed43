#include "backends/gpu/opencl/session.hpp"

#include "core/error.hpp"

#include <pthread.h>

namespace cotan::detail::khronos {
namespace {

constexpr Count alignment = 128;
// OpenCL's queue has no bound of its own, and a long loop on the host would fill memory with it.
constexpr std::size_t most_queued = 1024;

// A child of fork has none of the driver's threads.
constinit bool was_forked = false;

void refuse_after_fork() {
  if (was_forked)
    fail(
        "OpenCL cannot be used in a process that was forked after it started. Fork earlier, or use "
        "exec");
}

class Module final : public KernelModule {
 public:
  Module(Session& session, ProgramId built) : program(built), session_(session) {}
  // Queued work keeps its own references.
  ~Module() override {
    for (KernelId kernel : kernels) session_.api.clReleaseKernel(kernel);
    session_.api.clReleaseProgram(program);
  }

  void launch(const KernelLaunch& launch) override {
    session_.launch(kernels[launch.kernel], launch);
  }

  ProgramId program;
  std::vector<KernelId> kernels;

 private:
  Session& session_;
};

// A driver may still be compiling or running on threads of its own when the process exits. This
// ends with its thread, which for the main one is before any library's globals are destroyed.
struct FinishAtExit {
  std::vector<Session*> sessions;

  ~FinishAtExit() {
    has_ended = true;
    for (Session* session : sessions) try {
        session->finish();
      } catch (const Error&) {  // nobody is left to tell
      }
  }
  static inline constinit thread_local bool has_ended = false;
};

}  // namespace

void check(Status status, const char* call) {
  if (status != 0) fail("OpenCL's {} failed with status {}", call, status);
}

Session::Session(const Api& functions, DeviceId device) : api(functions), device_(device) {
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { was_forked = true; });
  Status status = 0;
  context_ = api.clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
  check(status, "clCreateContext");
  queue_ = api.clCreateCommandQueueWithProperties(context_, device, nullptr, &status);
  check(status, "clCreateCommandQueueWithProperties");
}

std::unique_lock<std::mutex> Session::take_turn() {
  refuse_after_fork();
  return std::unique_lock(mutex_);
}

void* Session::allocate(std::size_t bytes) {
  const std::unique_lock lock = take_turn();
  if (const auto most = device_fact<std::uint64_t>(api, device_, device_largest_block);
      bytes > most)
    fail("out of memory: a block of {} bytes does not fit, as this OpenCL device allows {} in one",
         bytes, most);
  void* block = api.clSVMAlloc(context_, read_and_write, bytes, alignment);
  if (block != nullptr) blocks_.push_back(block);
  return block;
}

void Session::free(void* block) {
  const std::unique_lock lock = take_turn();
  api.clFinish(queue_);  // another thread's launch may have listed it
  std::erase(blocks_, block);
  api.clSVMFree(context_, block);
}

void Session::copy(void* to, const void* from, std::size_t bytes, bool waits) {
  const std::unique_lock lock = take_turn();
  check(api.clEnqueueSVMMemcpy(queue_, 0, to, from, bytes, 0, nullptr, nullptr),
        "clEnqueueSVMMemcpy");
  waits ? finish() : note_queued();
}

void Session::zero(void* to, std::size_t bytes) {
  const std::unique_lock lock = take_turn();
  const std::uint8_t pattern = 0;
  check(api.clEnqueueSVMMemFill(queue_, to, &pattern, 1, bytes, 0, nullptr, nullptr),
        "clEnqueueSVMMemFill");
  note_queued();
}

void Session::launch(KernelId kernel, const KernelLaunch& launch) {
  const std::unique_lock lock = take_turn();
  for (Count i = 0; i < launch.arguments.size(); ++i) {
    const KernelArgument& argument = launch.arguments[i];
    check(argument.is_pointer
              ? api.clSetKernelArgSVMPointer(kernel, i, reinterpret_cast<void*>(argument.bits))
              : api.clSetKernelArg(kernel, i, argument.bytes, &argument.bits),
          "clSetKernelArg");
  }
  if (launch.follows_pointers)
    check(api.clSetKernelExecInfo(kernel, indirect_pointers, blocks_.size() * sizeof(void*),
                                  blocks_.data()),
          "clSetKernelExecInfo");
  const Size threads = launch.threads, total = launch.blocks * threads;
  check(
      api.clEnqueueNDRangeKernel(queue_, kernel, 1, nullptr, &total, &threads, 0, nullptr, nullptr),
      "clEnqueueNDRangeKernel");
  note_queued();
}

void Session::note_queued() {
  if (++queued_ % most_queued == 0 || FinishAtExit::has_ended) return finish();
  static thread_local FinishAtExit at_exit;
  if (std::ranges::count(at_exit.sessions, this) == 0) at_exit.sessions.push_back(this);
  check(api.clFlush(queue_), "clFlush");
}

void Session::finish() {
  refuse_after_fork();
  check(api.clFinish(queue_), "clFinish");
}

std::unique_ptr<KernelModule> Session::compile(const std::string& source, std::size_t kernels) {
  refuse_after_fork();
  Status status = 0;
  const char* text = source.c_str();
  ProgramId program = api.clCreateProgramWithSource(context_, 1, &text, nullptr, &status);
  check(status, "clCreateProgramWithSource");
  auto module = std::make_unique<Module>(*this, program);

  const bool can_round =
      (device_fact<Mask>(api, device_, device_f32_features) & rounds_correctly) != 0;
  const char* options = can_round ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
  if (api.clBuildProgram(program, 1, &device_, options, nullptr, nullptr) != 0) {
    Size size = 0;
    api.clGetProgramBuildInfo(program, device_, build_log, 0, nullptr, &size);
    std::string log(size, '\0');
    api.clGetProgramBuildInfo(program, device_, build_log, size, log.data(), nullptr);
    fail("OpenCL could not build a program:\n{}", log.c_str());
  }
  for (std::size_t i = 0; i < kernels; ++i) {
    KernelId kernel = api.clCreateKernel(program, fmt::format("k{}", i).c_str(), &status);
    check(status, "clCreateKernel");
    module->kernels.push_back(kernel);
  }
  return module;
}

}  // namespace cotan::detail::khronos
