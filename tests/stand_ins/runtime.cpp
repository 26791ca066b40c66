// A runtime of one major version, with no driver behind it. Its addresses say which it is.
#include <cstdint>

extern "C" int cudaMalloc(std::uint64_t* address, std::size_t) {
  *address = MAJOR;
  return 0;
}
