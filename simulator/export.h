#pragma once

#include <cstdio>

// Defines an exported function. It has a C++ name of its own, so its signature need not match the
// installed headers, which differ between CUDA versions.
#define SIM_EXPORT_AS(Result, name, parameters)                           \
  [[gnu::visibility("default")]] Result sim_##name parameters asm(#name); \
  Result sim_##name parameters
#define SIM_EXPORT(name, parameters)                                   \
  [[gnu::visibility("default")]] int sim_##name parameters asm(#name); \
  int sim_##name parameters

// A call that has nothing to do on a device whose kernels do not run. Its arguments are ignored.
#define SIM_SUCCEEDS(name)                                    \
  [[gnu::visibility("default")]] int sim_##name() asm(#name); \
  int sim_##name() { return 0; }

namespace vramscope::simulator {

inline constexpr int kNotSupported = 801;  // In the driver and in the runtime.

inline int report_missing(const char* name, bool& reported) {
  if (!reported) std::fprintf(stderr, "vramscope: the simulator lacks %s\n", name);
  reported = true;
  return kNotSupported;
}

template <class Value>
int store(Value* out, Value value) {
  if (out != nullptr) *out = value;
  return 0;
}

}  // namespace vramscope::simulator
