#include <array>

#include "simulator/driver/driver.h"

namespace vramscope::simulator {
namespace {

struct Description {
  int code;
  const char *name, *text;
};

#define SIM_ERROR(name, text) \
  Description { name, #name, text }
constexpr std::array kErrors{
    SIM_ERROR(CUDA_SUCCESS, "no error"),
    SIM_ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    SIM_ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    SIM_ERROR(CUDA_ERROR_NOT_INITIALIZED, "initialization error"),
    SIM_ERROR(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    SIM_ERROR(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    SIM_ERROR(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    SIM_ERROR(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"),
    SIM_ERROR(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    SIM_ERROR(CUDA_ERROR_CONTEXT_IS_DESTROYED, "context is destroyed"),
    SIM_ERROR(CUDA_ERROR_NOT_SUPPORTED, "operation not supported by the vramscope simulator"),
};

int describe(int code, const char* Description::* part, const char** out) {
  for (const Description& error : kErrors) {
    if (error.code == code) return store(out, error.*part);
  }
  *out = nullptr;
  return CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

// The simulator logs nothing.
SIM_SUCCEEDS(cuLogsRegisterCallback)
SIM_SUCCEEDS(cuLogsUnregisterCallback)

SIM_EXPORT(cuGetErrorName, (int code, const char** name)) {
  return describe(code, &Description::name, name);
}

SIM_EXPORT(cuGetErrorString, (int code, const char** text)) {
  return describe(code, &Description::text, text);
}

}  // namespace vramscope::simulator
