// Runs the user's command so that it cannot tell that it is wrapped.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

#include "analyzer/report.h"

namespace vramscope {

struct CannotStart {
  int error;
};

class Child {
 public:
  // Throws CannotStart. The command inherits this process's environment.
  explicit Child(const std::vector<std::string>& command);

  pid_t pid() const { return pid_; }

  // Passes on the signals that were sent to this process alone.
  Ending wait();

 private:
  void start_witness();
  bool witness_saw(int signal) const;

  pid_t pid_ = 0, witness_ = 0;
  int witness_socket_ = -1;
  sigset_t handled_{}, original_mask_{};
};

// Exits with the same status, or dies of the same signal.
[[noreturn]] void end_as(const Ending& ending);

}  // namespace vramscope
