// What the environment asks of the tracer.
#pragma once

#include <cstdint>
#include <string>

namespace vramscope::interpose {

struct Config {
  std::string output;  // An absolute path, or empty.
  std::string run;
};

// As it was when the library was loaded, whatever the program has done to its environment since.
const Config& config();

std::uint64_t rank_plus_one();

}  // namespace vramscope::interpose
