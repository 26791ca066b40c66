#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>

namespace vramscope::interpose {

// Polls `ready`, and gives up after two seconds: the tracer never holds a program up for good.
template <class Ready>
bool wait_briefly(Ready ready) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (!ready()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    const timespec pause{0, 100'000};
    syscall(SYS_nanosleep, &pause, nullptr);  // The libc function is a cancellation point.
  }
  return true;
}

}  // namespace vramscope::interpose
