// State that each thread keeps for itself.
#pragma once

#include <pthread.h>

namespace cotan::detail {

/// This thread's only `T`. A `thread_local` would be destroyed before the user's globals, whose
/// destructors may still use arrays. This is freed last, or for the main thread, never.
template <class T>
T& per_thread() {
  static constinit thread_local T* object = nullptr;
  if (object == nullptr) [[unlikely]] {
    static const pthread_key_t key = [] {
      pthread_key_t made{};
      pthread_key_create(&made, [](void* owned) {
        object = nullptr;
        delete static_cast<T*>(owned);
      });
      return made;
    }();
    object = new T();
    pthread_setspecific(key, object);
  }
  return *object;
}

}  // namespace cotan::detail
