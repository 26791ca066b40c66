// Names native code addresses, with libdw.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "trace/events.h"

namespace vramscope {

struct SourceLocation {
  std::string function, file;
  trace::u64 line = 0;
};

// For each address, its function and those inlined there, outermost first.
using Locations = std::map<trace::u64, std::vector<SourceLocation>>;

// Remembers its answers, since the ranks of a job ask the same questions.
class Symbolizer {
 public:
  // The addresses get no locations if the file is gone or has another build ID.
  const Locations& locate(const std::string& path, const std::string& build_id,
                          const std::set<trace::u64>& addresses, bool with_lines);

 private:
  std::map<std::pair<std::string, std::string>, Locations> known_;
};

}  // namespace vramscope
