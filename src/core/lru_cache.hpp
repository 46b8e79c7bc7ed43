// A bounded, thread-safe map that forgets the entry used longest ago.
#pragma once

#include "core/hash.hpp"

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace cotan::detail {

template <class Value>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

  std::shared_ptr<Value> find(const Words& key) {
    const std::lock_guard lock(mutex_);
    // Calls tend to repeat, and this spares them the hash.
    if (!recent_.empty() && *recent_.front().key == key) return recent_.front().value;
    const auto found = positions_.find(key);
    if (found == positions_.end()) return nullptr;
    recent_.splice(recent_.begin(), recent_, found->second);
    return found->second->value;
  }

  /// Returns the entry that stands under `key`, which another thread may have put there first.
  std::shared_ptr<Value> insert(const Words& key, std::shared_ptr<Value> value) {
    std::shared_ptr<Value> evicted;  // destroyed once the lock is free
    const std::lock_guard lock(mutex_);
    std::list<Entry> entry{{nullptr, std::move(value)}};
    const auto [position, is_new] = positions_.try_emplace(key, entry.begin());
    if (!is_new) return position->second->value;
    entry.front().key = &position->first;
    recent_.splice(recent_.begin(), entry);
    if (recent_.size() > capacity_) {
      evicted = std::move(recent_.back().value);
      positions_.erase(positions_.find(*recent_.back().key));
      recent_.pop_back();
    }
    return recent_.front().value;
  }

  /// `make` runs with no lock held, so it may use the cache.
  template <class Make>
  std::shared_ptr<Value> find_or_make(const Words& key, Make make) {
    std::shared_ptr<Value> found = find(key);
    return found ? found : insert(key, make());
  }

 private:
  struct Entry {
    const Words* key;
    std::shared_ptr<Value> value;
  };

  std::size_t capacity_;
  std::mutex mutex_;
  std::list<Entry> recent_;
  std::unordered_map<Words, typename std::list<Entry>::iterator, HashWords> positions_;
};

}  // namespace cotan::detail
