// cudaDeviceProp, whose layout changed in CUDA 13. One build serves programs made with either.
#include <array>
#include <cstring>

#include "simulator/runtime/runtime.h"

namespace vramscope::simulator {
namespace {

struct Property {
  CUdevice_attribute attribute;
  int offset_in_12, offset_in_13;  // An int, or the low half of a zeroed size_t.
};

constexpr int kUuidOffset = 256;
constexpr int kTotalMemoryOffset = 288;
constexpr std::array<Property, 31> kProperties{{
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 296, 296},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 304, 304},
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 308, 308},
    {CU_DEVICE_ATTRIBUTE_MAX_PITCH, 312, 312},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 320, 320},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 324, 324},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 328, 328},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 332, 332},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 336, 336},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 340, 340},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 344, 344},
    {CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, 352, 352},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 360, 360},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 364, 364},
    {CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, 368, 368},
    {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 388, 384},
    {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 400, 392},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 576, 560},
    {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 584, 568},
    {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 600, 584},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 604, 588},
    {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 612, 592},
    {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 616, 596},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 624, 604},
    {CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED, 628, 608},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 640, 624},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 648, 632},
    {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 652, 636},
    {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 688, 668},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 696, 672},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 712, 688},
}};

int fill_properties(char* out, int device, int major) {
  int status = initialize();
  if (status == 0) status = SIM_DRIVER(cuDeviceGet)(&device, device);
  if (status != 0) return noted(status);
  std::memset(out, 0, major == 12 ? 1032 : 1008);
  SIM_DRIVER(cuDeviceGetName)(out, kUuidOffset, device);
  SIM_DRIVER(cuDeviceGetUuid)(reinterpret_cast<CUuuid*>(out + kUuidOffset), device);
  SIM_DRIVER(cuDeviceTotalMem)(reinterpret_cast<size_t*>(out + kTotalMemoryOffset), device);
  for (const Property& property : kProperties) {
    char* field = out + (major < 13 ? property.offset_in_12 : property.offset_in_13);
    SIM_DRIVER(cuDeviceGetAttribute)(reinterpret_cast<int*>(field), property.attribute, device);
  }
  return 0;
}

}  // namespace

SIM_EXPORT(cudaGetDeviceProperties_v2, (char* out, int device)) {
  return fill_properties(out, device, 12);
}

SIM_EXPORT(cudaGetDeviceProperties, (char* out, int device)) {
  return fill_properties(out, device, 13);
}

}  // namespace vramscope::simulator
