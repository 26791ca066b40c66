// Finds a stack's node from its caller's node and its innermost place. Most frames call only a
// place or two, and stacks recur in the order that they first came, so those are kept in an array
// by caller: that is several times faster than a large hash table, which takes the rest.
#pragma once

#include <tsl/robin_map.h>

#include <array>
#include <cstdint>
#include <vector>

#include "trace/hash.h"

namespace vramscope::trace {

class Callees {
 public:
  // The callee's id, or a new slot that holds 0. It is valid until the next call.
  std::uint32_t& slot(std::uint32_t caller, std::uint32_t place) {
    if (caller >= first_caller_) {
      if (caller - first_caller_ >= near_.size()) near_.resize(caller - first_caller_ + 1);
      for (Callee& callee : near_[caller - first_caller_]) {
        if (callee.id == 0) callee.place = place;
        if (callee.place == place) return callee.id;
      }
    }
    return far_[std::uint64_t{caller} << 32 | place];
  }

  std::size_t bytes() const {
    return near_.size() * sizeof(near_[0]) + far_.bucket_count() * 3 * sizeof(std::uint64_t);
  }

  void forget(std::uint32_t next_id) {
    near_.clear();
    far_ = decltype(far_)();  // `= {}` would keep its buckets, and it would stay full for good.
    first_caller_ = next_id;
  }

 private:
  struct Callee {
    std::uint32_t place = 0, id = 0;
  };

  std::vector<std::array<Callee, 2>> near_;
  tsl::robin_map<std::uint64_t, std::uint32_t, MixHash> far_;
  std::uint32_t first_caller_ = 0;
};

}  // namespace vramscope::trace
