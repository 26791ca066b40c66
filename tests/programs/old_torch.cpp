// Reports blocks as the allocator of PyTorch 1.x does, until a leak fills its pool.
#include "tests/programs/cases.h"
#include "tests/stand_ins/old_c10.h"

int main() {
  constexpr std::int64_t kBlock = 1 << 20;
  constexpr std::int64_t kPool = 20 * kBlock;
  constexpr c10::Device kGpu{1, 0};
  constexpr c10::Device kCpu{0, -1};
  for (std::int64_t in_use = kBlock; in_use <= kPool; in_use += kBlock) {
    void* block = reinterpret_cast<void*>(in_use);
    c10::reportMemoryUsageToProfiler(block, kBlock, in_use, kPool, kGpu);
    c10::reportMemoryUsageToProfiler(block, 64, 64, 0, kCpu);
  }
  c10::reportOutOfMemoryToProfiler(kBlock, kPool, kPool, kGpu);
  EXPECT(c10::reports_received() == 41);
  return 1;
}
