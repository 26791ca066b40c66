// Streams and events. All work is finished by the time its call returns.
#include <chrono>

#include "simulator/driver/driver.h"

struct CUstream_st {  // NOLINT: the type behind CUstream.
  unsigned flags;
  int priority;
};

struct CUevent_st {  // NOLINT: the type behind CUevent.
  std::atomic<std::chrono::steady_clock::time_point> recorded;
};

namespace vramscope::simulator {
namespace {

CUstream_st described(CUstream stream) {
  return stream > CU_STREAM_PER_THREAD ? *stream : CUstream_st{};
}

}  // namespace

SIM_EXPORT(cuStreamCreateWithPriority, (CUstream * stream, unsigned flags, int priority)) {
  SIM_TRY(check_context());
  *stream = new CUstream_st{flags, priority};
  return CUDA_SUCCESS;
}

SIM_EXPORT(cuStreamCreate, (CUstream * stream, unsigned flags)) {
  return sim_cuStreamCreateWithPriority(stream, flags, 0);
}

SIM_EXPORT(cuStreamDestroy_v2, (CUstream stream)) {
  SIM_TRY(check_initialized());
  if (stream <= CU_STREAM_PER_THREAD) return CUDA_ERROR_INVALID_HANDLE;
  delete stream;
  return CUDA_SUCCESS;
}

SIM_EXPORT(cuStreamGetPriority, (CUstream stream, int* priority)) {
  return store(priority, described(stream).priority);
}

SIM_EXPORT(cuStreamGetFlags, (CUstream stream, unsigned* flags)) {
  return store(flags, described(stream).flags);
}

SIM_EXPORT(cuStreamIsCapturing, (CUstream, CUstreamCaptureStatus* status)) {
  return store(status, CU_STREAM_CAPTURE_STATUS_NONE);
}

SIM_EXPORT(cuThreadExchangeStreamCaptureMode, (int* mode)) {
  thread_local int current = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::swap(*mode, current);
  return CUDA_SUCCESS;
}

SIM_EXPORT(cuLaunchHostFunc, (CUstream, CUhostFn function, void* data)) {
  function(data);
  return CUDA_SUCCESS;
}

SIM_EXPORT(cuStreamAddCallback, (CUstream stream, CUstreamCallback callback, void* data)) {
  callback(stream, CUDA_SUCCESS, data);
  return CUDA_SUCCESS;
}

SIM_EXPORT(cuStreamQuery, ()) { return check_initialized(); }
SIM_EXPORT(cuStreamSynchronize, ()) { return check_initialized(); }
SIM_EXPORT(cuStreamWaitEvent, ()) { return check_initialized(); }
SIM_EXPORT(cuEventQuery, ()) { return check_initialized(); }
SIM_EXPORT(cuEventSynchronize, ()) { return check_initialized(); }

SIM_EXPORT(cuEventCreate, (CUevent * event)) {
  SIM_TRY(check_context());
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}

SIM_EXPORT(cuEventDestroy_v2, (CUevent event)) {
  SIM_TRY(check_initialized());
  delete event;
  return CUDA_SUCCESS;
}

SIM_EXPORT(cuEventRecord, (CUevent event)) {
  if (event == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  event->recorded = std::chrono::steady_clock::now();
  return CUDA_SUCCESS;
}

SIM_EXPORT(cuEventRecordWithFlags, (CUevent event)) { return sim_cuEventRecord(event); }

SIM_EXPORT(cuEventElapsedTime, (float* milliseconds, CUevent start, CUevent end)) {
  if (start == nullptr || end == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  const std::chrono::duration<float, std::milli> between =
      end->recorded.load() - start->recorded.load();
  return store(milliseconds, between.count());
}

SIM_EXPORT(cuEventElapsedTime_v2, (float* milliseconds, CUevent start, CUevent end)) {
  return sim_cuEventElapsedTime(milliseconds, start, end);
}

}  // namespace vramscope::simulator
