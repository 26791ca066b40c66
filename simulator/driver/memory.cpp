// Allocations. Device memory is host memory that costs nothing until something is copied into it.
#include <sys/mman.h>

#include <map>
#include <mutex>

#include "simulator/driver/books.h"
#include "simulator/driver/driver.h"

namespace vramscope::simulator {
namespace {

using std::uint64_t;

constexpr uint64_t kAlignment = 512;

struct Regions {
  std::mutex mutex;
  std::map<uint64_t, Region> by_address;
};

Regions& regions() {
  static auto& instance = *new Regions;  // Programs free memory from static destructors.
  return instance;
}

uint64_t aligned(uint64_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

void release(const Region& region) {
  if (region.kind == Kind::kRegistered) return;
  munmap(reinterpret_cast<void*>(region.address), region.bytes);
  if (region.kind == Kind::kDevice) refund(physical_device(region.device), aligned(region.bytes));
}

int allocate(uint64_t* address, uint64_t bytes, Kind kind) {
  return add_region(address, bytes, kind, current_context());
}

int pointer_attribute(void* out, CUpointer_attribute attribute, const Region& region,
                      uint64_t address) {
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return store(static_cast<CUcontext*>(out), region.owner);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return store(static_cast<CUmemorytype*>(out),
                   region.on_device() ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return store(static_cast<uint64_t*>(out), address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return store(static_cast<unsigned*>(out), region.kind == Kind::kManaged ? 1U : 0U);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return store(static_cast<int*>(out), region.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return store(static_cast<uint64_t*>(out), region.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return store(static_cast<uint64_t*>(out), region.bytes);
    default:
      static bool reported = false;
      return report_missing("that attribute of cuPointerGetAttribute", reported);
  }
}

}  // namespace

int add_region(uint64_t* address, uint64_t bytes, Kind kind, CUcontext owner) {
  SIM_TRY(kind == Kind::kReserved ? check_initialized() : check_context());
  if (address == nullptr || bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  const int device = current_context() != nullptr ? current_context()->device : 0;
  if (kind != Kind::kRegistered) {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    if (kind == Kind::kDevice && !charge(physical_device(device), aligned(bytes))) {
      munmap(memory, bytes);
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
    madvise(memory, bytes, MADV_NOHUGEPAGE);  // One written byte must not cost the host 2 MiB.
    *address = reinterpret_cast<uint64_t>(memory);
  }
  const std::lock_guard lock(regions().mutex);
  regions().by_address[*address] = {*address, bytes, kind, device, owner};
  return CUDA_SUCCESS;
}

int remove_region(uint64_t address, Kind kind, Kind other_kind) {
  SIM_TRY(check_initialized());
  if (address == 0) return CUDA_SUCCESS;
  const std::lock_guard lock(regions().mutex);
  const auto found = regions().by_address.find(address);
  if (found == regions().by_address.end() ||
      (found->second.kind != kind && found->second.kind != other_kind)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  release(found->second);
  regions().by_address.erase(found);
  return CUDA_SUCCESS;
}

std::optional<Region> region_holding(uint64_t address) {
  const std::lock_guard lock(regions().mutex);
  const auto after = regions().by_address.upper_bound(address);
  if (after == regions().by_address.begin()) return std::nullopt;
  const Region& region = std::prev(after)->second;
  return address - region.address < region.bytes ? std::optional(region) : std::nullopt;
}

void remove_regions_of(CUcontext context) {
  const std::lock_guard lock(regions().mutex);
  std::erase_if(regions().by_address, [context](const auto& entry) {
    if (entry.second.owner == context) release(entry.second);
    return entry.second.owner == context;
  });
}

SIM_EXPORT(cuMemAlloc_v2, (uint64_t* address, size_t bytes)) {
  return allocate(address, bytes, Kind::kDevice);
}

SIM_EXPORT(cuMemAllocPitch_v2, (uint64_t* address, size_t* pitch, size_t width, size_t height)) {
  *pitch = aligned(width);
  return allocate(address, *pitch * height, Kind::kDevice);
}

SIM_EXPORT(cuMemAllocManaged, (uint64_t* address, size_t bytes)) {
  return allocate(address, bytes, Kind::kManaged);
}

SIM_EXPORT(cuMemAllocHost_v2, (uint64_t* address, size_t bytes)) {
  return allocate(address, bytes, Kind::kPinned);
}

SIM_EXPORT(cuMemHostAlloc, (uint64_t* address, size_t bytes)) {
  return allocate(address, bytes, Kind::kPinned);
}

SIM_EXPORT(cuMemHostRegister_v2, (uint64_t address, size_t bytes)) {
  return allocate(&address, bytes, Kind::kRegistered);
}

// The default pool, whose release threshold is zero.
SIM_EXPORT(cuMemAllocAsync, (uint64_t* address, size_t bytes)) {
  return bytes != 0 ? add_region(address, bytes, Kind::kDevice, nullptr) : store(address, 0UL);
}

SIM_EXPORT(cuMemFree_v2, (uint64_t address)) {
  return remove_region(address, Kind::kDevice, Kind::kManaged);
}

SIM_EXPORT(cuMemFreeAsync, (uint64_t address)) { return sim_cuMemFree_v2(address); }

SIM_EXPORT(cuMemFreeHost, (uint64_t address)) {
  return remove_region(address, Kind::kPinned, Kind::kPinned);
}

SIM_EXPORT(cuMemHostUnregister, (uint64_t address)) {
  return remove_region(address, Kind::kRegistered, Kind::kRegistered);
}

SIM_EXPORT(cuMemHostGetDevicePointer_v2, (uint64_t* on_device, uint64_t address)) {
  return region_holding(address) ? store(on_device, address) : CUDA_ERROR_INVALID_VALUE;
}

SIM_EXPORT(cuMemGetInfo_v2, (size_t* free, size_t* total)) {
  SIM_TRY(check_context());
  store(total, device_capacity());
  return store(free, device_capacity() - bytes_taken(physical_device(current_context()->device)));
}

SIM_EXPORT(cuMemGetAddressRange_v2, (uint64_t* base, size_t* bytes, uint64_t address)) {
  const auto region = region_holding(address);
  if (!region) return CUDA_ERROR_NOT_FOUND;
  store(base, region->address);
  return store(bytes, region->bytes);
}

SIM_EXPORT(cuPointerGetAttribute, (void* out, CUpointer_attribute attribute, uint64_t address)) {
  SIM_TRY(check_initialized());
  const auto region = region_holding(address);
  return region ? pointer_attribute(out, attribute, *region, address) : CUDA_ERROR_INVALID_VALUE;
}

SIM_SUCCEEDS(cuMemAdvise)
SIM_SUCCEEDS(cuMemAdvise_v2)
SIM_SUCCEEDS(cuMemPrefetchAsync)
SIM_SUCCEEDS(cuMemPrefetchAsync_v2)

}  // namespace vramscope::simulator
