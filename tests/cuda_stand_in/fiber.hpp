// Stacks that take turns on one thread.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __x86_64__

namespace stand_in {

/// By hand, because swapcontext makes a system call.
class Fiber {
 public:
  /// Makes the next switch to this fiber call `entry`, which must not return.
  void prepare(char* stack, std::size_t bytes, void (*entry)()) {
    auto* top = reinterpret_cast<std::uintptr_t*>(stack + bytes);
    *--top = 0;  // where `entry` expects its return address
    saved_ = {top, nullptr, reinterpret_cast<void*>(entry)};
  }

  /// Suspends the caller in this fiber.
  [[gnu::noinline]] void switch_to(Fiber& next) {
    Registers* from = &saved_;
    Registers* to = &next.saved_;
    asm volatile(
        "leaq 1f(%%rip), %%rax\n"
        "movq %%rsp, (%0)\n"
        "movq %%rbp, 8(%0)\n"
        "movq %%rax, 16(%0)\n"
        "movq (%1), %%rsp\n"
        "movq 8(%1), %%rbp\n"
        "jmpq *16(%1)\n"
        "1:"
        : "+D"(from), "+S"(to)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0",
          "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
          "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
  }

 private:
  struct Registers {
    void *stack, *frame, *next;
  };

  Registers saved_{};
};

}  // namespace stand_in

#else

#include <ucontext.h>

namespace stand_in {

class Fiber {
 public:
  void prepare(char* stack, std::size_t bytes, void (*entry)()) {
    getcontext(&context_);
    context_.uc_stack = {.ss_sp = stack, .ss_size = bytes};
    makecontext(&context_, entry, 0);
  }

  void switch_to(Fiber& next) { swapcontext(&context_, &next.context_); }

 private:
  ucontext_t context_{};
};

}  // namespace stand_in

#endif
