// The report functions of PyTorch 1.x, whose totals are signed.
#pragma once

#include <cstdint>

namespace c10 {

struct Device {
  std::int8_t type, index;
};

void reportMemoryUsageToProfiler(void* block, std::int64_t bytes, std::int64_t in_use,
                                 std::int64_t held, Device device);
void reportOutOfMemoryToProfiler(std::int64_t bytes, std::int64_t in_use, std::int64_t held,
                                 Device device);
int reports_received();

}  // namespace c10
