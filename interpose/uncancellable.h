#pragma once

#include <pthread.h>

namespace vramscope::interpose {

// File calls are cancellation points, and the hooked functions are not.
class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
  Uncancellable(const Uncancellable&) = delete;
  ~Uncancellable() { pthread_setcancelstate(previous_, nullptr); }

 private:
  int previous_ = 0;
};

}  // namespace vramscope::interpose
