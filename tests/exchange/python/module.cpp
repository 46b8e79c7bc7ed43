// What dlpack_peers.py calls through ctypes.
#include <cotan/cotan.hpp>
#include <cotan/dlpack.hpp>

/// The same tensor, or with its first axis reversed, by way of an Array. Null after an Error.
extern "C" DLManagedTensor* through_cotan(DLManagedTensor* tensor, bool flips) {
  try {
    const cotan::Array x = cotan::from_dlpack(tensor);
    return cotan::to_dlpack(flips ? cotan::flip(x, 0) : x);
  } catch (const cotan::Error&) {
    return nullptr;
  }
}
