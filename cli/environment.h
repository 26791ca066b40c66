// The environment that makes a command traced, and simulated.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "trace/events.h"

namespace vramscope {

struct Simulation {
  trace::u64 bytes;
  int devices;
};

// Changes this process's environment, for the command to inherit. Throws trace::Error.
void prepare_environment(const std::filesystem::path& trace, const std::string& run,
                         const std::optional<Simulation>& simulation);

}  // namespace vramscope
