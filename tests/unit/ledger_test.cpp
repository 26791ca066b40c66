#include "analyzer/thresholds.h"
#include "tests/support/trace_builder.h"
#include "tests/unit/catch.h"

namespace vramscope::test {
namespace {

constexpr trace::DeviceId kGpu = TraceBuilder::kGpu;

MemoryReport memory_of(TraceBuilder& trace) {
  return trace.analyze().processes.at(0).memories.at(0);
}

TEST_CASE("a segment is held, its tensors are in use, and a direct allocation is both") {
  TraceBuilder trace;
  trace.add(trace::Alloc{kGiB, 20 * kMiB, kGpu, Memory::kDevice, trace.line(1)});
  trace.add(trace::Alloc{2 * kGiB, 3 * kMiB, kGpu, Memory::kDevice, trace.line(2)}, 2);
  trace.add(trace::TensorAlloc{kGiB, 2 * kMiB, kGpu, trace.line(1)});
  const MemoryReport memory = memory_of(trace);
  CHECK(memory.peak_held_bytes == 23 * kMiB);
  CHECK(memory.peak_in_use_bytes == 5 * kMiB);
}

TEST_CASE("a free that fails is taken back, whatever other threads did meanwhile") {
  TraceBuilder trace;
  trace.add(trace::Alloc{kGiB, 100, kGpu});
  trace.add(trace::Alloc{2 * kGiB, 10, kGpu});
  trace.add(trace::Free{kGiB}, 1);
  trace.add(trace::Free{2 * kGiB}, 2);
  trace.add(trace::FreeFailed{kGiB, 1}, 1);
  trace.add(trace::Free{2 * kGiB}, 2);
  trace.add(trace::FreeFailed{2 * kGiB, 1}, 2);  // A double free brings nothing back.
  trace.add(trace::Alloc{3 * kGiB, 1000, kGpu});
  CHECK(memory_of(trace).peak_held_bytes == 1100);
}

TEST_CASE("the ledger follows the allocator's totals where it has missed events, and says so") {
  TraceBuilder trace;
  trace.add(trace::PoolTotals{kGpu, 5 * kMiB, 40 * kMiB});
  trace.add(trace::TensorAlloc{kGiB, kMiB, kGpu, trace.line(1)});
  const ProcessReport process = trace.analyze().processes.at(0);
  CHECK(process.memories.at(0).peak_in_use_bytes == 6 * kMiB);
  CHECK(process.memories.at(0).peak_held_bytes == 40 * kMiB);
  CHECK(process.notices.size() == 1);
}

TEST_CASE("free bytes are cached up to the highest demand so far, and fragmented beyond it") {
  TraceBuilder trace;
  trace.add(trace::PoolTotals{kGpu, 0, 1000});
  for (const u64 bytes : {700, 200, 200, 200}) {
    trace.add(trace::Mark{trace::Boundary::kStep});
    trace.add(trace::TensorAlloc{kGiB, bytes, kGpu, trace.line(1)});
    trace.add(trace::TensorFree{kGiB});
  }
  const Split split = memory_of(trace).last_step.value();
  CHECK(split.in_use == 200);
  CHECK(split.cached == 500);
  CHECK(split.fragmented == 300);
}

}  // namespace
}  // namespace vramscope::test
