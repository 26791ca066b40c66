// Walking the list of loaded libraries takes a lock that glibc does not reset in a forked child,
// whose first dlopen would then hang. So a fork waits for the tracer's walks, and they for it.
#pragma once

#include <pthread.h>

#include <atomic>

#include "interpose/wait.h"

namespace vramscope::interpose {

class ForkGate {
 public:
  ForkGate() {
    if (depth_++ == 0 && !try_enter() && !wait_briefly(try_enter)) ++inside_;
  }
  ForkGate(const ForkGate&) = delete;
  ~ForkGate() {
    if (--depth_ == 0) --inside_;
  }

  static int install() {
    return pthread_atfork(
        [] {
          ++forks_;
          if (depth_++ == 0) wait_briefly([] { return inside_ == 0; });
        },
        [] {
          --depth_;
          --forks_;
        },
        [] {
          inside_ = --depth_ != 0 ? 1 : 0;
          forks_ = 0;
        });
  }

 private:
  static bool try_enter() {
    ++inside_;
    if (forks_ == 0) return true;
    --inside_;
    return false;
  }

  static inline std::atomic<int> inside_ = 0, forks_ = 0;
  static inline thread_local int depth_ = 0;  // The forking thread passes freely.
};

}  // namespace vramscope::interpose
