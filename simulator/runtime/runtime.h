// The simulated runtime. It reaches the driver as NVIDIA's does, through dlopen, dlsym and
// cuGetProcAddress, and the errors that it can give have the driver's numbers.
#pragma once

#include <cuda.h>

#include "simulator/export.h"

namespace vramscope::simulator {

void* driver_entry(const char* name);

#define SIM_DRIVER(name)                                                              \
  ([] {                                                                               \
    static const auto entry = reinterpret_cast<decltype(&name)>(driver_entry(#name)); \
    return entry;                                                                     \
  }())

// Notes a failure as the thread's last error.
int noted(int status);

int initialize();
int& selected_device();
int select_device(int device);

// Gives the thread a context, as the first call that needs one does.
int ensure_context();

template <class Call>
int in_context(Call call) {
  const int status = ensure_context();
  return noted(status != 0 ? status : call());
}

int launch_kernel();

// PyTorch checks arguments with Tensor.all(), and would refuse every distribution if that read as
// zero. So a single byte that is read right after that kernel is true.
bool computes_all(const char* kernel_name);
inline thread_local bool last_kernel_was_all = false;

}  // namespace vramscope::simulator
