#include <array>

#include "simulator/driver/driver.h"
#include "simulator/settings.h"

namespace vramscope::simulator {
namespace {

std::array<CUctx_st, kMaxDevices> primaries;

// Not a vector: programs call CUDA from destructors that run after a thread's own.
thread_local std::array<CUcontext, 64> context_stack;
thread_local std::size_t depth = 0;

int push(CUcontext context) {
  if (context == nullptr || depth == context_stack.size()) return CUDA_ERROR_INVALID_VALUE;
  context_stack[depth++] = context;
  return CUDA_SUCCESS;
}

int create(CUcontext* context, int device) {
  SIM_TRY(check_device(device));
  // Never deleted, so that a stale handle gives an error rather than a crash.
  *context = new CUctx_st{device, 1, true};
  return push(*context);
}

void tear_down(CUcontext context) {
  context->active = false;
  remove_regions_of(context);
}

int release_primary(int device) {
  SIM_TRY(check_device(device));
  if (primaries[device].references == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (--primaries[device].references == 0) tear_down(&primaries[device]);
  return CUDA_SUCCESS;
}

int reset_primary(int device) {
  SIM_TRY(check_device(device));
  tear_down(&primaries[device]);
  return CUDA_SUCCESS;
}

}  // namespace

CUcontext current_context() { return depth > 0 ? context_stack[depth - 1] : nullptr; }

int check_context() {
  SIM_TRY(check_initialized());
  if (current_context() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return current_context()->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

SIM_EXPORT(cuDevicePrimaryCtxRetain, (CUcontext * context, int device)) {
  SIM_TRY(check_device(device));
  CUctx_st& primary = primaries[device];
  if (primary.references++ == 0) primary.device = device;
  primary.active = true;
  return store(context, &primary);
}

SIM_EXPORT(cuDevicePrimaryCtxRelease, (int device)) { return release_primary(device); }
SIM_EXPORT(cuDevicePrimaryCtxRelease_v2, (int device)) { return release_primary(device); }
SIM_EXPORT(cuDevicePrimaryCtxReset, (int device)) { return reset_primary(device); }
SIM_EXPORT(cuDevicePrimaryCtxReset_v2, (int device)) { return reset_primary(device); }

SIM_EXPORT(cuDevicePrimaryCtxGetState, (int device, unsigned* flags, int* active)) {
  SIM_TRY(check_device(device));
  store(flags, 0U);
  return store(active, primaries[device].active ? 1 : 0);
}

SIM_EXPORT(cuCtxCreate_v2, (CUcontext * context, unsigned, int device)) {
  return create(context, device);
}
SIM_EXPORT(cuCtxCreate_v3, (CUcontext * context, void*, int, unsigned, int device)) {
  return create(context, device);
}
SIM_EXPORT(cuCtxCreate_v4, (CUcontext * context, void*, unsigned, int device)) {
  return create(context, device);
}

SIM_EXPORT(cuCtxDestroy_v2, (CUcontext context)) {
  SIM_TRY(check_initialized());
  if (context == nullptr) return CUDA_ERROR_INVALID_VALUE;
  tear_down(context);
  if (current_context() == context) --depth;
  return CUDA_SUCCESS;
}

SIM_EXPORT(cuCtxPushCurrent_v2, (CUcontext context)) {
  SIM_TRY(check_initialized());
  return push(context);
}

SIM_EXPORT(cuCtxPopCurrent_v2, (CUcontext * context)) {
  SIM_TRY(check_initialized());
  if (depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
  return store(context, context_stack[--depth]);
}

SIM_EXPORT(cuCtxSetCurrent, (CUcontext context)) {
  SIM_TRY(check_initialized());
  if (depth > 0) --depth;
  return context != nullptr ? push(context) : CUDA_SUCCESS;
}

SIM_EXPORT(cuCtxGetCurrent, (CUcontext * context)) {
  SIM_TRY(check_initialized());
  return store(context, current_context());
}

SIM_EXPORT(cuCtxGetDevice, (int* device)) {
  SIM_TRY(check_context());
  return store(device, current_context()->device);
}

SIM_EXPORT(cuCtxGetDevice_v2, (int* device, CUcontext context)) {
  return context != nullptr ? store(device, context->device) : sim_cuCtxGetDevice(device);
}

SIM_EXPORT(cuCtxGetStreamPriorityRange, (int* least, int* greatest)) {
  store(least, 0);
  return store(greatest, -5);
}

SIM_EXPORT(cuCtxSynchronize, ()) { return check_context(); }
SIM_EXPORT(cuCtxSynchronize_v2, (CUcontext context)) {
  return context != nullptr ? check_initialized() : check_context();
}
SIM_SUCCEEDS(cuCtxEnablePeerAccess)
SIM_SUCCEEDS(cuCtxDisablePeerAccess)
SIM_SUCCEEDS(cuCtxSetLimit)
SIM_SUCCEEDS(cuCtxSetCacheConfig)
SIM_SUCCEEDS(cuDevicePrimaryCtxSetFlags_v2)

}  // namespace vramscope::simulator
