// Copies and fills. They move real bytes, but leave untouched pages untouched, so that a model
// larger than the host's memory can still be simulated.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "simulator/driver/driver.h"

namespace vramscope::simulator {
namespace {

using std::uint64_t;

constexpr uint64_t kPage = 4096;
constexpr uint64_t kLarge = 64 << 10;

char* at(uint64_t address) { return reinterpret_cast<char*>(address); }

enum class Side { kHost, kDevice, kEither };

int check_range(uint64_t address, uint64_t bytes, Side side) {
  const auto region = region_holding(address);
  const bool valid = region ? bytes <= region->address + region->bytes - address
                            : side != Side::kDevice && address != 0;
  return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void copy_sparse(uint64_t to, uint64_t from, uint64_t bytes) {
  const uint64_t first_page = from / kPage;
  std::vector<unsigned char> resident((from + bytes - 1) / kPage - first_page + 1, 1);
  mincore(at(first_page * kPage), resident.size() * kPage, resident.data());
  for (auto run = resident.begin(); run != resident.end();) {
    const int written = *run & 1;
    const auto end =
        std::find_if(run, resident.end(), [=](int page) { return (page & 1) != written; });
    const uint64_t start = std::max(from, (first_page + (run - resident.begin())) * kPage);
    const uint64_t stop = std::min(from + bytes, (first_page + (end - resident.begin())) * kPage);
    if (written != 0) {
      std::memmove(at(to + (start - from)), at(start), stop - start);
    } else {
      clear_bytes(to + (start - from), stop - start);
    }
    run = end;
  }
}

int copy(uint64_t to, Side to_side, uint64_t from, Side from_side, uint64_t bytes) {
  SIM_TRY(check_context());
  if (bytes == 0) return CUDA_SUCCESS;
  SIM_TRY(check_range(to, bytes, to_side));
  SIM_TRY(check_range(from, bytes, from_side));
  const auto on_device = [](uint64_t address) {
    const auto region = region_holding(address);
    return region && region->on_device();
  };
  if (bytes >= kLarge && on_device(to) && on_device(from)) {
    copy_sparse(to, from, bytes);
  } else {
    std::memmove(at(to), at(from), bytes);
  }
  return CUDA_SUCCESS;
}

template <class Element>
int fill(uint64_t address, Element value, size_t count) {
  SIM_TRY(check_context());
  if (count == 0) return CUDA_SUCCESS;
  SIM_TRY(check_range(address, count * sizeof value, Side::kDevice));
  if (value == 0 && region_holding(address)->on_device()) {
    clear_bytes(address, count * sizeof value);
  } else {
    std::fill_n(reinterpret_cast<Element*>(address), count, value);
  }
  return CUDA_SUCCESS;
}

}  // namespace

void clear_bytes(uint64_t address, uint64_t bytes) {
  if (bytes < kLarge) {
    std::memset(at(address), 0, bytes);
    return;
  }
  const uint64_t first = (address + kPage - 1) / kPage * kPage;
  const uint64_t last = (address + bytes) / kPage * kPage;
  std::memset(at(address), 0, first - address);
  madvise(at(first), last - first, MADV_DONTNEED);
  std::memset(at(last), 0, address + bytes - last);
}

#define SIM_COPY(name, to_side, from_side)                        \
  SIM_EXPORT(name, (uint64_t to, uint64_t from, size_t bytes)) {  \
    return copy(to, Side::to_side, from, Side::from_side, bytes); \
  }
SIM_COPY(cuMemcpy, kEither, kEither)
SIM_COPY(cuMemcpyAsync, kEither, kEither)
SIM_COPY(cuMemcpyHtoD_v2, kDevice, kHost)
SIM_COPY(cuMemcpyHtoDAsync_v2, kDevice, kHost)
SIM_COPY(cuMemcpyDtoH_v2, kHost, kDevice)
SIM_COPY(cuMemcpyDtoHAsync_v2, kHost, kDevice)
SIM_COPY(cuMemcpyDtoD_v2, kDevice, kDevice)
SIM_COPY(cuMemcpyDtoDAsync_v2, kDevice, kDevice)

#define SIM_FILL(name, Element)                                       \
  SIM_EXPORT(name, (uint64_t address, Element value, size_t count)) { \
    return fill(address, value, count);                               \
  }
SIM_FILL(cuMemsetD8_v2, std::uint8_t)
SIM_FILL(cuMemsetD8Async, std::uint8_t)
SIM_FILL(cuMemsetD16_v2, std::uint16_t)
SIM_FILL(cuMemsetD16Async, std::uint16_t)
SIM_FILL(cuMemsetD32_v2, std::uint32_t)
SIM_FILL(cuMemsetD32Async, std::uint32_t)

}  // namespace vramscope::simulator
