// A thread that sums buckets over the ranks, while the caller computes the next.
#pragma once

#include "libraries/distributed/link.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

namespace cotan::distributed::impl {

struct Bucket {
  Link* link = nullptr;
  std::string call;
  DType dtype = f32;
  std::vector<char> bytes;
};

/// One thread at a time may call it. It is never destroyed, as its own thread never stops.
class Courier {
 public:
  /// Without a thread, `send` does the work itself.
  explicit Courier(bool may_use_thread) : may_use_thread_(may_use_thread) {}

  /// An empty bucket, which keeps the memory of an earlier one.
  Bucket& next();
  /// Starts the sum of that bucket, in place.
  void send();
  /// Waits for those that were sent, and gives them, in order. They last until the next is asked
  /// for. After a failure the rest are not sent, and it is thrown here.
  std::vector<const Bucket*> collect();

 private:
  void deliver(std::unique_lock<std::mutex>& lock);

  bool may_use_thread_, has_thread_ = false;
  std::deque<Bucket> buckets_;
  std::vector<char> scratch_;
  std::size_t sent_ = 0, delivered_ = 0;
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace cotan::distributed::impl
