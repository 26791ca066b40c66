// A user's own interposer, which forwards to whatever comes next.
#include <dlfcn.h>

#include <cstddef>

extern "C" int cuMemAlloc_v2(void** address, std::size_t bytes) {
  static const auto next =
      reinterpret_cast<decltype(&cuMemAlloc_v2)>(dlsym(RTLD_NEXT, "cuMemAlloc_v2"));
  return next(address, 2 * bytes);
}
