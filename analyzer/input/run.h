// The files of one run. A trace directory may hold several runs, and they are never mixed.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace vramscope {

struct Run {
  std::string id;
  std::vector<std::filesystem::path> streams;
  std::optional<std::filesystem::path> command;  // What `vramscope run` knows.
  std::vector<std::string> others;               // Newest first.
};

// The run with this id, or the newest if it is empty. Throws trace::Error.
Run find_run(const std::filesystem::path& trace, const std::string& id);

}  // namespace vramscope
