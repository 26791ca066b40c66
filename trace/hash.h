#pragma once

#include <cstddef>
#include <cstdint>

namespace vramscope::trace {

// Spreads addresses and small ids over the low bits, which are all that a hash table looks at.
inline std::size_t mix(std::uint64_t value) {
  const auto product = static_cast<__uint128_t>(value) * 0x9e37'79b9'7f4a'7c15;
  return static_cast<std::size_t>(product >> 64) ^ static_cast<std::size_t>(product);
}

struct MixHash {
  std::size_t operator()(std::uint64_t value) const { return mix(value); }
};

}  // namespace vramscope::trace
