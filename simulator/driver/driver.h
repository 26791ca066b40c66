// State that the parts of the simulated driver share.
#pragma once

#include <cuda.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "simulator/export.h"

struct CUctx_st {  // NOLINT: the type behind CUcontext.
  int device = 0;
  std::atomic<int> references = 0;
  std::atomic<bool> active = false;
};

namespace vramscope::simulator {

inline constexpr int kDriverVersion = 13000;

#define SIM_TRY(call)                               \
  do {                                              \
    if (const int failure = (call)) return failure; \
  } while (false)

int check_initialized();
int check_device(int device);
int physical_device(int device);

int check_context();
CUcontext current_context();

enum class Kind { kDevice, kManaged, kPinned, kRegistered, kReserved };

struct Region {
  std::uint64_t address, bytes;
  Kind kind;
  int device;
  CUcontext owner;  // Null where it outlives its context.

  bool on_device() const { return kind != Kind::kPinned && kind != Kind::kRegistered; }
};

int add_region(std::uint64_t* address, std::uint64_t bytes, Kind kind, CUcontext owner);
int remove_region(std::uint64_t address, Kind kind, Kind other_kind);
std::optional<Region> region_holding(std::uint64_t address);
void remove_regions_of(CUcontext context);

// Gives whole pages back to the host, where they read as zero.
void clear_bytes(std::uint64_t address, std::uint64_t bytes);

}  // namespace vramscope::simulator
