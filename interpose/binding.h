// Connects each row of hooks.h to the real function, whichever route a caller took.
#pragma once

#include <string_view>

namespace vramscope::interpose {

struct Hook;

// The hook for a CUDA function with exactly this exported name, or null. It does not allocate.
const Hook* cuda_hook_named(std::string_view symbol);

// A function that records the call and forwards it to `real`.
void* wrap(const Hook& hook, void* real);

}  // namespace vramscope::interpose
