#include "libraries/distributed/courier.hpp"

#include <thread>

namespace cotan::distributed::impl {

Bucket& Courier::next() {
  const std::lock_guard lock(mutex_);
  if (sent_ == buckets_.size()) buckets_.emplace_back();
  buckets_[sent_].bytes.clear();
  return buckets_[sent_];
}

void Courier::send() {
  std::unique_lock lock(mutex_);
  if (may_use_thread_ && !has_thread_) {
    std::thread([this] {
      for (std::unique_lock own(mutex_);; deliver(own))
        changed_.wait(own, [&] { return delivered_ < sent_; });
    }).detach();
    has_thread_ = true;
  }
  ++sent_;
  if (!has_thread_) deliver(lock);
  changed_.notify_all();
}

void Courier::deliver(std::unique_lock<std::mutex>& lock) {
  auto& [link, call, dtype, bytes] = buckets_[delivered_];
  lock.unlock();
  try {
    if (!failure_) {
      link->agree(call, Waiting::gently);
      link->sum_gently(bytes, dtype, scratch_);
    }
  } catch (...) {
    failure_ = std::current_exception();
  }
  lock.lock();
  ++delivered_;
  changed_.notify_all();
}

std::vector<const Bucket*> Courier::collect() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return delivered_ == sent_; });
  std::vector<const Bucket*> done;
  for (std::size_t i = 0; i < sent_; ++i) done.push_back(&buckets_[i]);
  sent_ = delivered_ = 0;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return done;
}

}  // namespace cotan::distributed::impl
