// A server loop that keeps every request's result on the GPU. It needs only the driver.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

void check(CUresult status) {
  if (status == CUDA_SUCCESS) return;
  std::fprintf(stderr, "CUDA error %d\n", status);
  std::exit(1);
}

CUdeviceptr answer_request() {
  CUdeviceptr input = 0;
  CUdeviceptr result = 0;
  check(cuMemAlloc(&input, 16 << 20));
  check(cuMemAlloc(&result, 2 << 20));  // leaks
  check(cuMemFree(input));
  return result;
}

}  // namespace

int main() {
  CUcontext context = nullptr;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  std::vector<CUdeviceptr> results;
  while (results.size() < 100) results.push_back(answer_request());
}
