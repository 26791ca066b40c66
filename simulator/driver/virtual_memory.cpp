// Virtual memory management, as far as PyTorch's expandable segments use it. A handle's contents
// belong to the address that it is mapped at.
#include <map>
#include <mutex>

#include "simulator/driver/books.h"
#include "simulator/driver/driver.h"

namespace vramscope::simulator {
namespace {

using std::uint64_t;

constexpr uint64_t kGranularity = 2 << 20;

struct Physical {
  int device;
  uint64_t bytes;
  int references;  // The handle, and each mapping.
};

struct State {
  std::mutex mutex;
  std::map<uint64_t, Physical> handles;
  std::map<uint64_t, uint64_t> handle_at;
  uint64_t last_handle = 0;

  int drop_reference(uint64_t handle) {
    const auto found = handles.find(handle);
    if (found == handles.end()) return CUDA_ERROR_INVALID_VALUE;
    if (--found->second.references == 0) {
      refund(found->second.device, found->second.bytes);
      handles.erase(found);
    }
    return CUDA_SUCCESS;
  }
};

State& state() {
  static auto& instance = *new State;
  return instance;
}

}  // namespace

SIM_EXPORT(cuMemGetAllocationGranularity, (size_t* bytes)) { return store(bytes, kGranularity); }

SIM_EXPORT(cuMemAddressReserve, (uint64_t* address, size_t bytes)) {
  return add_region(address, bytes, Kind::kReserved, nullptr);
}

SIM_EXPORT(cuMemAddressFree, (uint64_t address)) {
  return remove_region(address, Kind::kReserved, Kind::kReserved);
}

SIM_EXPORT(cuMemCreate, (uint64_t* handle, size_t bytes, const CUmemAllocationProp* properties)) {
  SIM_TRY(check_device(properties->location.id));
  if (bytes == 0 || bytes % kGranularity != 0) return CUDA_ERROR_INVALID_VALUE;
  const int device = physical_device(properties->location.id);
  if (!charge(device, bytes)) return CUDA_ERROR_OUT_OF_MEMORY;
  const std::lock_guard lock(state().mutex);
  *handle = ++state().last_handle;
  state().handles[*handle] = {device, bytes, 1};
  return CUDA_SUCCESS;
}

SIM_EXPORT(cuMemRelease, (uint64_t handle)) {
  const std::lock_guard lock(state().mutex);
  return state().drop_reference(handle);
}

SIM_EXPORT(cuMemMap, (uint64_t address, size_t, size_t, uint64_t handle)) {
  const auto region = region_holding(address);
  const std::lock_guard lock(state().mutex);
  const auto found = state().handles.find(handle);
  if (!region || region->kind != Kind::kReserved || found == state().handles.end() ||
      !state().handle_at.emplace(address, handle).second) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  ++found->second.references;
  return CUDA_SUCCESS;
}

SIM_EXPORT(cuMemUnmap, (uint64_t address, size_t bytes)) {
  const std::lock_guard lock(state().mutex);
  auto& mapped = state().handle_at;
  if (!mapped.contains(address)) return CUDA_ERROR_INVALID_VALUE;
  for (auto at = mapped.find(address); at != mapped.end() && at->first < address + bytes;) {
    state().drop_reference(at->second);
    at = mapped.erase(at);
  }
  clear_bytes(address, bytes);
  return CUDA_SUCCESS;
}

SIM_SUCCEEDS(cuMemSetAccess)

}  // namespace vramscope::simulator
