// What the tracer asks of the driver. Every question is optional: a driver that cannot answer one
// leaves that fact unknown.
#pragma once

#include "interpose/recorder.h"

namespace vramscope::interpose {

void note_cuda_use(Recorder& recorder);

// A device is described in the trace the first time that it comes up.
trace::DeviceId described_device(Recorder& recorder, int device);
trace::DeviceId current_device(Recorder& recorder);
u64 current_context();

void record_free_memory(Recorder& recorder, trace::DeviceId device);

// To learn what the context and other processes take, if `device` is current.
void measure_device_once(Recorder& recorder, trace::DeviceId device);

bool primary_context_ended(int ordinal);

}  // namespace vramscope::interpose
