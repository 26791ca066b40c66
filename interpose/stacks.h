#pragma once

#include "interpose/recorder.h"

namespace vramscope::interpose {

struct Stacks {
  trace::StackId python = 0, native = 0;
};

enum class Native { kAlways, kWithoutPython };

Stacks capture_stacks(Recorder& recorder, Native native);

}  // namespace vramscope::interpose
