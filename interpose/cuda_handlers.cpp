// Handlers for the CUDA driver and runtime.
#include "interpose/driver.h"
#include "interpose/hooks.h"
#include "interpose/stacks.h"

namespace vramscope::interpose {
namespace {

using trace::Memory;

// The runtime calls the driver, and another interposer may stand between. Only the outermost of
// those calls is recorded.
thread_local bool inside_call = false;

template <class Call>
Status as_outermost(Call call) {
  inside_call = true;
  const Status status = call();
  inside_call = false;
  return status;
}

enum class Lifetime { kContext, kPool };

void record_allocation(Recorder& recorder, Status status, Address address, size_t bytes,
                       Memory memory, Lifetime lifetime) {
  note_cuda_use(recorder);
  const trace::DeviceId device = current_device(recorder);
  const Stacks stacks = capture_stacks(recorder, Native::kAlways);
  if (status != CUDA_SUCCESS) {
    record_free_memory(recorder, device);
    recorder.emit(trace::AllocFailed{bytes, device, memory, stacks.python, stacks.native,
                                     static_cast<u64>(status)});
    return;
  }
  recorder.reset_launches();
  recorder.emit(trace::Alloc{address, bytes, device, memory, stacks.python, stacks.native,
                             lifetime == Lifetime::kContext ? current_context() : 0});
  // An asynchronous allocation may be part of a stream capture, where no query is known to be safe.
  if (lifetime == Lifetime::kContext && memory != Memory::kPinned)
    measure_device_once(recorder, device);
}

// `call` may change `bytes`, to a size that the driver chose.
template <class Call>
Status allocate(const Address* address, const size_t& bytes, Memory memory, Lifetime lifetime,
                Call call) {
  if (inside_call) return call();
  const Status status = as_outermost(call);
  if (status == CUDA_SUCCESS ? *address != 0 : status == CUDA_ERROR_OUT_OF_MEMORY) {
    record(Start::kIfNeeded, [&](Recorder& recorder) {
      record_allocation(recorder, status, status == CUDA_SUCCESS ? *address : 0, bytes, memory,
                        lifetime);
    });
  }
  return status;
}

template <class Call>
Status release(Address address, Call call) {
  if (inside_call || address == 0) return call();
  record(Start::kNever, [&](Recorder& recorder) { recorder.emit(trace::Free{address}); });
  const Status status = as_outermost(call);
  if (status != CUDA_SUCCESS) {
    record(Start::kNever, [&](Recorder& recorder) {
      const Stacks stacks = capture_stacks(recorder, Native::kAlways);
      recorder.emit(
          trace::FreeFailed{address, static_cast<u64>(status), stacks.python, stacks.native});
    });
  }
  return status;
}

template <class Call>
Status read_back(size_t bytes, Call call) {
  if (inside_call) return call();
  const Status status = as_outermost(call);
  if (status == CUDA_SUCCESS) {
    record(Start::kNever, [&](Recorder& recorder) {
      const Stacks stacks = capture_stacks(recorder, Native::kWithoutPython);
      recorder.emit(trace::HostRead{bytes, stacks.python, stacks.native});
    });
  }
  return status;
}

// Tells a program that has set itself up and is now working from one that allocated until it ended.
void count_launch() {
  Recorder* running = Recorder::running();
  const u64 count = running != nullptr ? running->count_launch() : 0;
  if (count >= 8 && std::has_single_bit(count)) {
    record(Start::kNever, [count](Recorder& recorder) { recorder.emit(trace::Launches{count}); });
  }
}

std::array<std::atomic<CUcontext>, kMaxDevices> primary_contexts;

std::atomic<CUcontext>& primary_context(CUdevice device) {
  return primary_contexts[static_cast<size_t>(device) % kMaxDevices];
}

Status record_destruction(Status status, CUcontext context) {
  if (status == CUDA_SUCCESS && context != nullptr) {
    record(Start::kNever, [&](Recorder& recorder) {
      recorder.emit(trace::ContextDestroyed{reinterpret_cast<u64>(context)});
    });
  }
  return status;
}

}  // namespace

Status on_init(Real<unsigned> real, unsigned flags) {
  const Status status = real(flags);
  if (status == CUDA_SUCCESS) record(Start::kIfNeeded, note_cuda_use);
  return status;
}

Status on_alloc(Real<Address*, size_t> real, Address* address, size_t bytes) {
  return allocate(address, bytes, Memory::kDevice, Lifetime::kContext,
                  [=] { return real(address, bytes); });
}

Status on_alloc_pitch(Real<Address*, size_t*, size_t, size_t, unsigned> real, Address* address,
                      size_t* pitch, size_t width, size_t height, unsigned element_bytes) {
  size_t bytes = width * height;
  return allocate(address, bytes, Memory::kDevice, Lifetime::kContext, [&] {
    const Status status = real(address, pitch, width, height, element_bytes);
    if (status == CUDA_SUCCESS) bytes = *pitch * height;
    return status;
  });
}

Status on_alloc_managed(Real<Address*, size_t, unsigned> real, Address* address, size_t bytes,
                        unsigned flags) {
  return allocate(address, bytes, Memory::kManaged, Lifetime::kContext,
                  [=] { return real(address, bytes, flags); });
}

Status on_alloc_host(Real<Address*, size_t> real, Address* address, size_t bytes) {
  return allocate(address, bytes, Memory::kPinned, Lifetime::kContext,
                  [=] { return real(address, bytes); });
}

Status on_host_alloc(Real<Address*, size_t, unsigned> real, Address* address, size_t bytes,
                     unsigned flags) {
  return allocate(address, bytes, Memory::kPinned, Lifetime::kContext,
                  [=] { return real(address, bytes, flags); });
}

Status on_alloc_async(Real<Address*, size_t, CUstream> real, Address* address, size_t bytes,
                      CUstream stream) {
  return allocate(address, bytes, Memory::kDevice, Lifetime::kPool,
                  [=] { return real(address, bytes, stream); });
}

Status on_alloc_from_pool(Real<Address*, size_t, CUmemoryPool, CUstream> real, Address* address,
                          size_t bytes, CUmemoryPool pool, CUstream stream) {
  return allocate(address, bytes, Memory::kDevice, Lifetime::kPool,
                  [=] { return real(address, bytes, pool, stream); });
}

Status on_free(Real<Address> real, Address address) {
  return release(address, [=] { return real(address); });
}

Status on_free_async(Real<Address, CUstream> real, Address address, CUstream stream) {
  return release(address, [=] { return real(address, stream); });
}

Status on_read(Real<void*, Address, size_t> real, void* to, Address from, size_t bytes) {
  return read_back(bytes, [=] { return real(to, from, bytes); });
}

Status on_read_async(Real<void*, Address, size_t, CUstream> real, void* to, Address from,
                     size_t bytes, CUstream stream) {
  return read_back(bytes, [=] { return real(to, from, bytes, stream); });
}

Status on_launch(Real<CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                      unsigned, CUstream, void**, void**>
                     real,
                 CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                 CUstream stream, void** parameters, void** extra) {
  count_launch();
  return real(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream,
              parameters, extra);
}

Status on_launch_ex(Real<const CUlaunchConfig*, CUfunction, void**, void**> real,
                    const CUlaunchConfig* config, CUfunction kernel, void** parameters,
                    void** extra) {
  count_launch();
  return real(config, kernel, parameters, extra);
}

Status on_graph_launch(Real<CUgraphExec, CUstream> real, CUgraphExec graph, CUstream stream) {
  count_launch();
  return real(graph, stream);
}

Status on_context_destroy(Real<CUcontext> real, CUcontext context) {
  return record_destruction(real(context), context);
}

Status on_primary_retain(Real<CUcontext*, CUdevice> real, CUcontext* context, CUdevice device) {
  const Status status = real(context, device);
  if (status == CUDA_SUCCESS && primary_context(device).exchange(*context) == nullptr) {
    record(Start::kNever, [&](Recorder& recorder) {
      const Stacks stacks = capture_stacks(recorder, Native::kWithoutPython);
      recorder.emit(
          trace::ContextCreated{described_device(recorder, device), stacks.python, stacks.native});
    });
  }
  return status;
}

Status on_primary_release(Real<CUdevice> real, CUdevice device) {
  const Status status = real(device);
  bool ended = false;
  record(Start::kNever, [&](Recorder&) { ended = primary_context_ended(device); });
  return ended ? record_destruction(status, primary_context(device)) : status;
}

Status on_primary_reset(Real<CUdevice> real, CUdevice device) {
  return record_destruction(real(device), primary_context(device));
}

}  // namespace vramscope::interpose
