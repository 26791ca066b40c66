// Used by the generated sources: see CMakeLists.txt.
#pragma once

#include "simulator/export.h"

#define SIM_MISSING(name)                                           \
  extern "C" [[gnu::weak, gnu::visibility("default")]] int name() { \
    static bool reported = false;                                   \
    return vramscope::simulator::report_missing(#name, reported);   \
  }

#define SIM_TWIN(name, suffix)                                                                   \
  asm(".pushsection .text.twins, \"ax\"\n.globl " #name "_" #suffix "\n.type " #name "_" #suffix \
      ", @function\n" #name "_" #suffix ":\nendbr64\njmp " #name "@PLT\n.popsection");
