#include "interpose/driver.h"

#include <cuda.h>

#include "interpose/interpreter.h"
#include "interpose/loader.h"

namespace vramscope::interpose {
namespace {

struct Queries {
  CUresult (*version)(int*);
  CUresult (*context)(CUcontext*);
  CUresult (*device)(CUdevice*);
  CUresult (*name)(char*, int, CUdevice);
  CUresult (*uuid)(CUuuid*, CUdevice);
  CUresult (*total)(size_t*, CUdevice);
  CUresult (*memory)(size_t*, size_t*);
  CUresult (*primary_state)(CUdevice, unsigned*, int*);
};

const Queries& queries() {
  return found_once<Queries>([](Queries& found) {
    constexpr std::string_view kDriver = "libcuda.so";
    find_into(found.version, "cuDriverGetVersion", kDriver);
    find_into(found.context, "cuCtxGetCurrent", kDriver);
    find_into(found.device, "cuCtxGetDevice", kDriver);
    find_into(found.name, "cuDeviceGetName", kDriver);
    find_into(found.uuid, "cuDeviceGetUuid_v2", kDriver);
    find_into(found.total, "cuDeviceTotalMem_v2", kDriver);
    find_into(found.memory, "cuMemGetInfo_v2", kDriver);
    find_into(found.primary_state, "cuDevicePrimaryCtxGetState", kDriver);
  });
}

template <class Query, class... Arguments>
bool ask(Query Queries::* query, Arguments... arguments) {
  return queries().*query != nullptr && (queries().*query)(arguments...) == CUDA_SUCCESS;
}

void describe(Recorder& recorder, CUdevice device, trace::DeviceId id) {
  std::array<char, 256> name{};
  CUuuid uuid{};
  size_t total = 0;
  ask(&Queries::name, name.data(), static_cast<int>(name.size() - 1), device);
  const bool has_uuid = ask(&Queries::uuid, &uuid, device);
  ask(&Queries::total, &total, device);
  recorder.emit(trace::Device{id, recorder.text(name.data()),
                              has_uuid ? recorder.text({uuid.bytes, sizeof uuid.bytes}) : 0,
                              total});
}

}  // namespace

void note_cuda_use(Recorder& recorder) {
  if (!recorder.first_cuda_call()) return;
  int version = 0;
  ask(&Queries::version, &version);
  recorder.emit(trace::Driver{static_cast<u64>(version)});
  look_for_interpreter(recorder);
}

trace::DeviceId current_device(Recorder& recorder) {
  CUdevice device = 0;
  return ask(&Queries::device, &device) ? described_device(recorder, device) : 0;
}

trace::DeviceId described_device(Recorder& recorder, int device) {
  if (static_cast<size_t>(device) >= kMaxDevices) return 0;
  const trace::DeviceId id = device + 1;
  std::atomic<bool>& described = recorder.device(id).described;
  if (!described && !described.exchange(true)) describe(recorder, device, id);
  return id;
}

u64 current_context() {
  CUcontext context = nullptr;
  ask(&Queries::context, &context);
  return reinterpret_cast<u64>(context);
}

void record_free_memory(Recorder& recorder, trace::DeviceId device) {
  size_t free = 0;
  size_t total = 0;
  if (ask(&Queries::memory, &free, &total)) recorder.emit(trace::DeviceMemory{device, free, total});
}

void measure_device_once(Recorder& recorder, trace::DeviceId device) {
  std::atomic<bool>& measured = recorder.device(device).measured;
  if (!measured && current_device(recorder) == device && !measured.exchange(true)) {
    record_free_memory(recorder, device);
  }
}

bool primary_context_ended(int ordinal) {
  unsigned flags = 0;
  int active = 1;
  return ask(&Queries::primary_state, ordinal, &flags, &active) && active == 0;
}

}  // namespace vramscope::interpose
