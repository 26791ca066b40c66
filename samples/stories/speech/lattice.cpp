// An extension whose worker threads take their memory from PyTorch's allocator.
#include <c10/core/Allocator.h>

#include <cstddef>
#include <thread>

namespace {

void intersect(std::size_t states) {
  const c10::DataPtr arcs =
      c10::GetAllocator(c10::DeviceType::CUDA)->allocate(states * 64);  // asks
}

}  // namespace

extern "C" void decode(std::size_t states) { std::thread(intersect, states).join(); }
