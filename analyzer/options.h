#pragma once

#include <string>
#include <vector>

#include "trace/events.h"

namespace vramscope {

struct Options {
  std::string run;  // Empty for the newest.
  std::vector<std::string> user_packages;
  std::string epoch_at;  // FILE:LINE or FUNCTION.
  trace::u64 since_step = 0, since_us = 0;
  bool all_errors = false;  // Detail for the out-of-memory errors that were recovered from, too.
};

}  // namespace vramscope
