// As much of NVML as PyTorch asks for. Without it, a machine's real GPUs would be counted.
#include <cstdint>

#include "simulator/driver/books.h"
#include "simulator/export.h"
#include "simulator/settings.h"

namespace vramscope::simulator {
namespace {

constexpr int kInvalidArgument = 2;
constexpr int kUnsupported = 3;

using Handle = std::uintptr_t;  // The device plus one.

int device_of(Handle handle) { return static_cast<int>((handle - 1) % kMaxDevices); }

}  // namespace

SIM_SUCCEEDS(nvmlInit)
SIM_SUCCEEDS(nvmlInit_v2)
SIM_SUCCEEDS(nvmlInitWithFlags)
SIM_SUCCEEDS(nvmlShutdown)

SIM_EXPORT(nvmlSystemGetCudaDriverVersion_v2, (int* version)) { return store(version, 13000); }

SIM_EXPORT(nvmlDeviceGetCount_v2, (int* count)) { return store(count, physical_device_count()); }

SIM_EXPORT(nvmlDeviceGetHandleByIndex_v2, (unsigned index, Handle* handle)) {
  const bool exists = index < static_cast<unsigned>(physical_device_count());
  return exists ? store(handle, Handle{index} + 1) : kInvalidArgument;
}

SIM_EXPORT(nvmlDeviceGetHandleByPciBusId_v2, (const char* id, Handle* handle)) {
  unsigned bus = 0;
  std::sscanf(id, "%*x:%x", &bus);
  return sim_nvmlDeviceGetHandleByIndex_v2(bus - 1, handle);
}

SIM_EXPORT(nvmlDeviceGetName, (Handle, char* name, unsigned size)) {
  std::snprintf(name, size, "%s", kDeviceName);
  return 0;
}

SIM_EXPORT(nvmlDeviceGetMemoryInfo, (Handle handle, std::uint64_t* total_free_used)) {
  const std::uint64_t used = bytes_taken(device_of(handle));
  total_free_used[0] = device_capacity();
  total_free_used[1] = device_capacity() - used;
  total_free_used[2] = used;
  return 0;
}

// As in a container that may not see other processes.
SIM_EXPORT(nvmlDeviceGetComputeRunningProcesses, (Handle, unsigned* count)) {
  return store(count, 0U);
}

SIM_EXPORT(nvmlDeviceGetNvLinkRemoteDeviceType, ()) { return kUnsupported; }
SIM_EXPORT(nvmlDeviceGetNvLinkRemotePciInfo_v2, ()) { return kUnsupported; }
SIM_EXPORT(nvmlDeviceGetGpuFabricInfoV, ()) { return kUnsupported; }

}  // namespace vramscope::simulator
