// A driver with nothing but allocation and free, and almost no cost of its own.
#include <cstdint>
#include <cstdlib>

extern "C" int cuMemAlloc_v2(void** address, std::size_t bytes) {
  *address = std::malloc(bytes);
  return *address != nullptr ? 0 : 2;
}

extern "C" int cuMemFree_v2(void* address) {
  std::free(address);
  return 0;
}
