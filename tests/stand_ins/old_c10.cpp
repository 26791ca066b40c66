#include "tests/stand_ins/old_c10.h"

namespace c10 {
namespace {
int received = 0;
}

void reportMemoryUsageToProfiler(void*, std::int64_t, std::int64_t, std::int64_t, Device) {
  ++received;
}
void reportOutOfMemoryToProfiler(std::int64_t, std::int64_t, std::int64_t, Device) { ++received; }
int reports_received() { return received; }

}  // namespace c10
