// The simulated machine's devices, and how much of each is taken. Devices here are physical:
// CUDA_VISIBLE_DEVICES does not apply.
#pragma once

#include <array>
#include <cstdint>

namespace vramscope::simulator {

int physical_device_count();
std::uint64_t device_capacity();
std::array<char, 16> device_uuid(int device);

std::uint64_t bytes_taken(int device);  // By every living process.
bool charge(int device, std::uint64_t bytes);
void refund(int device, std::uint64_t bytes);

}  // namespace vramscope::simulator
