// The runtime's memory calls that are more than a driver call under another name.
#include <cuda_runtime_api.h>

#include <utility>

#include "simulator/runtime/runtime.h"

namespace vramscope::simulator {
namespace {

void* host(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

// Unlike the driver, the runtime answers a request for nothing with a null pointer.
template <class Call>
int allocate(CUdeviceptr* address, size_t bytes, Call call) {
  return in_context([&] { return bytes == 0 ? store(address, CUdeviceptr{0}) : call(); });
}

bool on_device(CUdeviceptr address) {
  CUmemorytype type = CU_MEMORYTYPE_HOST;
  SIM_DRIVER(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
  return type == CU_MEMORYTYPE_DEVICE;
}

int copy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return in_context([&] {
    if (!on_device(from) || on_device(to)) return SIM_DRIVER(cuMemcpy)(to, from, bytes);
    if (bytes == 1 && std::exchange(last_kernel_was_all, false)) SIM_DRIVER(cuMemsetD8)(from, 1, 1);
    return SIM_DRIVER(cuMemcpyDtoH)(host(to), from, bytes);
  });
}

}  // namespace

SIM_EXPORT(cudaMalloc, (CUdeviceptr * address, size_t bytes)) {
  return allocate(address, bytes, [&] { return SIM_DRIVER(cuMemAlloc)(address, bytes); });
}

SIM_EXPORT(cudaMallocManaged, (CUdeviceptr * address, size_t bytes, unsigned flags)) {
  return allocate(address, bytes,
                  [&] { return SIM_DRIVER(cuMemAllocManaged)(address, bytes, flags); });
}

SIM_EXPORT(cudaHostAlloc, (CUdeviceptr * address, size_t bytes, unsigned flags)) {
  return allocate(address, bytes, [&] {
    return SIM_DRIVER(cuMemHostAlloc)(reinterpret_cast<void**>(address), bytes, flags);
  });
}

SIM_EXPORT(cudaMallocHost, (CUdeviceptr * address, size_t bytes)) {
  return sim_cudaHostAlloc(address, bytes, 0);
}

SIM_EXPORT(cudaMemcpy, (CUdeviceptr to, CUdeviceptr from, size_t bytes)) {
  return copy(to, from, bytes);
}

SIM_EXPORT(cudaMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes)) {
  return copy(to, from, bytes);
}

SIM_EXPORT(cudaMemcpyPeer, (CUdeviceptr to, int, CUdeviceptr from, int, size_t bytes)) {
  return copy(to, from, bytes);
}

SIM_EXPORT(cudaMemcpyPeerAsync, (CUdeviceptr to, int, CUdeviceptr from, int, size_t bytes)) {
  return copy(to, from, bytes);
}

SIM_EXPORT(cudaMemcpy2D, (CUdeviceptr to, size_t to_pitch, CUdeviceptr from, size_t from_pitch,
                          size_t width, size_t height)) {
  int status = 0;
  for (size_t row = 0; row < height && status == 0; ++row) {
    status = copy(to + row * to_pitch, from + row * from_pitch, width);
  }
  return status;
}

SIM_EXPORT(cudaMemcpy2DAsync, (CUdeviceptr to, size_t to_pitch, CUdeviceptr from, size_t from_pitch,
                               size_t width, size_t height)) {
  return sim_cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height);
}

SIM_EXPORT(cudaPointerGetAttributes, (cudaPointerAttributes * out, CUdeviceptr address)) {
  if (const int status = initialize()) return noted(status);
  const auto query = SIM_DRIVER(cuPointerGetAttribute);
  unsigned managed = 0;
  const bool known = query(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address) == CUDA_SUCCESS;
  out->type = !known               ? cudaMemoryTypeUnregistered
              : managed != 0       ? cudaMemoryTypeManaged
              : on_device(address) ? cudaMemoryTypeDevice
                                   : cudaMemoryTypeHost;
  out->device = cudaInvalidDeviceId;
  query(&out->device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
  out->devicePointer = known ? host(address) : nullptr;
  out->hostPointer = out->type != cudaMemoryTypeDevice ? host(address) : nullptr;
  return 0;
}

}  // namespace vramscope::simulator
