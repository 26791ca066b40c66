// An extension module that is linked to its own runtime.
#include <dlfcn.h>

#include <cstdint>

extern "C" int cudaMalloc(std::uint64_t* address, std::size_t bytes);

extern "C" std::uint64_t allocate() {
  std::uint64_t address = 0;
  cudaMalloc(&address, 1024);
  return address;
}

// Only a look-up that starts in this library's own scope finds it.
extern "C" bool finds_itself() { return dlsym(RTLD_DEFAULT, "finds_itself") != nullptr; }
