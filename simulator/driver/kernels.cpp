// Modules load and kernels launch, and nothing runs.
#include "simulator/driver/driver.h"

namespace vramscope::simulator {
namespace {

int give_handle(void** handle) {
  static char placeholder;
  SIM_TRY(check_initialized());
  return store<void*>(handle, &placeholder);
}

}  // namespace

SIM_EXPORT(cuModuleLoad, (void** module)) { return give_handle(module); }
SIM_EXPORT(cuModuleLoadData, (void** module)) { return give_handle(module); }
SIM_EXPORT(cuModuleLoadDataEx, (void** module)) { return give_handle(module); }
SIM_EXPORT(cuModuleLoadFatBinary, (void** module)) { return give_handle(module); }
SIM_EXPORT(cuModuleGetFunction, (void** function)) { return give_handle(function); }
SIM_EXPORT(cuLibraryLoadData, (void** library)) { return give_handle(library); }
SIM_EXPORT(cuLibraryGetKernel, (void** kernel)) { return give_handle(kernel); }
SIM_EXPORT(cuKernelGetFunction, (void** function)) { return give_handle(function); }
SIM_SUCCEEDS(cuModuleUnload)
SIM_SUCCEEDS(cuLibraryUnload)
SIM_SUCCEEDS(cuFuncSetAttribute)
SIM_SUCCEEDS(cuFuncSetCacheConfig)

SIM_EXPORT(cuFuncGetAttribute, (int* value, CUfunction_attribute attribute)) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return store(value, 1024);
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
      return store(value, 32);
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
      return store(value, 80);
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return store(value, 48 << 10);
    default:
      return store(value, 0);
  }
}

SIM_EXPORT(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int* blocks, void*, int threads)) {
  return threads > 0 ? store(blocks, 2048 / (threads < 64 ? 64 : threads))
                     : CUDA_ERROR_INVALID_VALUE;
}

SIM_EXPORT(cuLaunchKernel, ()) { return check_context(); }
SIM_EXPORT(cuLaunchKernelEx, ()) { return check_context(); }
SIM_EXPORT(cuLaunchCooperativeKernel, ()) { return check_context(); }

}  // namespace vramscope::simulator
