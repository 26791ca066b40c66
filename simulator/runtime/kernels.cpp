// What the code that nvcc generates calls, to register kernels and variables and to launch.
#include <driver_types.h>
#include <vector_types.h>

#include <cstring>
#include <map>
#include <mutex>
#include <set>

#include "simulator/runtime/runtime.h"

namespace vramscope::simulator {
namespace {

struct Configuration {
  uint3 grid, block;
  size_t shared_bytes;
  void* stream;
};
thread_local Configuration pushed;

struct Registered {
  std::mutex mutex;
  std::map<const void*, size_t> sizes;  // A device variable lives in its host shadow.
  std::set<const void*> all_kernels;
};

Registered& registered() {
  static auto& instance = *new Registered;
  return instance;
}

int check_variable(const void* variable, size_t end) {
  const std::lock_guard lock(registered().mutex);
  const auto found = registered().sizes.find(variable);
  if (found == registered().sizes.end()) return noted(cudaErrorInvalidSymbol);
  return noted(end <= found->second ? cudaSuccess : cudaErrorInvalidValue);
}

}  // namespace

int launch_kernel() {
  return in_context([] {
    return SIM_DRIVER(cuLaunchKernel)(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
  });
}

SIM_EXPORT_AS(void**, __cudaRegisterFatBinary, ()) {
  static void* handle = nullptr;
  return &handle;
}
SIM_SUCCEEDS(__cudaRegisterFatBinaryEnd)
SIM_SUCCEEDS(__cudaUnregisterFatBinary)
SIM_EXPORT(__cudaInitModule, ()) { return 1; }

SIM_EXPORT_AS(void, __cudaRegisterFunction,
              (void**, const void* function, char*, const char* name)) {
  if (!computes_all(name)) return;
  const std::lock_guard lock(registered().mutex);
  registered().all_kernels.insert(function);
}

SIM_EXPORT(cudaLaunchKernel, (const void* function)) {
  {
    const std::lock_guard lock(registered().mutex);
    last_kernel_was_all = registered().all_kernels.contains(function);
  }
  return launch_kernel();
}
SIM_EXPORT(__cudaLaunchKernel, (const void* function)) { return sim_cudaLaunchKernel(function); }
SIM_EXPORT(__cudaLaunchKernel_ptsz, (const void* function)) {
  return sim_cudaLaunchKernel(function);
}

SIM_EXPORT_AS(void, __cudaRegisterVar, (void**, void* shadow, char*, char*, int, size_t bytes)) {
  const std::lock_guard lock(registered().mutex);
  registered().sizes[shadow] = bytes;
}

SIM_EXPORT_AS(void, __cudaRegisterManagedVar,
              (void**, void** pointer, char*, char*, int, size_t bytes)) {
  *pointer = new char[bytes]();
}

SIM_EXPORT(__cudaGetKernel, (const void** kernel, const void* function)) {
  return store(kernel, function);
}

SIM_EXPORT(__cudaPushCallConfiguration, (uint3 grid, uint3 block, size_t bytes, void* stream)) {
  pushed = {grid, block, bytes, stream};
  return 0;
}

SIM_EXPORT(__cudaPopCallConfiguration, (uint3 * grid, uint3* block, size_t* bytes, void** stream)) {
  *grid = pushed.grid;
  *block = pushed.block;
  *bytes = pushed.shared_bytes;
  return store(stream, pushed.stream);
}

SIM_EXPORT(cudaFuncGetAttributes, (cudaFuncAttributes * out, CUfunction function)) {
  // Only the fields that every version of the structure has.
  out->sharedSizeBytes = out->constSizeBytes = out->localSizeBytes = 0;
  const auto query = SIM_DRIVER(cuFuncGetAttribute);
  query(&out->maxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
  query(&out->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
  query(&out->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION, function);
  query(&out->binaryVersion, CU_FUNC_ATTRIBUTE_BINARY_VERSION, function);
  query(&out->cacheModeCA, CU_FUNC_ATTRIBUTE_CACHE_MODE_CA, function);
  query(&out->maxDynamicSharedSizeBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function);
  return query(&out->preferredShmemCarveout, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
               function);
}

SIM_EXPORT(cudaGetSymbolAddress, (const void** address, const void* variable)) {
  const int status = check_variable(variable, 0);
  return status != 0 ? status : store(address, variable);
}

SIM_EXPORT(cudaMemcpyToSymbol, (char* variable, const void* from, size_t bytes, size_t offset)) {
  const int status = check_variable(variable, offset + bytes);
  if (status == 0) std::memcpy(variable + offset, from, bytes);
  return status;
}

SIM_EXPORT(cudaMemcpyFromSymbol, (void* to, const char* variable, size_t bytes, size_t offset)) {
  const int status = check_variable(variable, offset + bytes);
  if (status == 0) std::memcpy(to, variable + offset, bytes);
  return status;
}

SIM_EXPORT(cudaMemcpyToSymbolAsync, (char* to, const void* from, size_t bytes, size_t offset)) {
  return sim_cudaMemcpyToSymbol(to, from, bytes, offset);
}

SIM_EXPORT(cudaMemcpyFromSymbolAsync, (void* to, const char* from, size_t bytes, size_t offset)) {
  return sim_cudaMemcpyFromSymbol(to, from, bytes, offset);
}

}  // namespace vramscope::simulator
