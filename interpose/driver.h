// What the tracer asks of the driver. Every question is optional: a driver that cannot answer one
// leaves that fact unknown.
#pragma once

#include "interpose/recorder.h"

namespace vramscope::interpose {

void note_cuda_use(Recorder& recorder);

// The calling thread's device. It is described in the trace the first time.
trace::DeviceId current_device(Recorder& recorder);
u64 current_context();

void record_free_memory(Recorder& recorder, trace::DeviceId device);

bool primary_context_ended(int ordinal);

}  // namespace vramscope::interpose
