#pragma once

#include <string>

#include "analyzer/input/facts.h"
#include "analyzer/input/symbolizer.h"

namespace vramscope {

// A batch of facts from this machine's files: symbols, source lines and package versions.
std::string annotations_for(const Facts& facts, Symbolizer& symbolizer);

bool recorded_here(const Facts& facts);

}  // namespace vramscope
