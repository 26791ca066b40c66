// Stands for a linear algebra library that calls cudaMalloc itself.
#include <cuda_runtime_api.h>

#include <cstddef>

extern "C" [[gnu::visibility("default")]] int solve(std::size_t bytes, bool loses_queue) {
  void* queue = nullptr;
  const cudaError_t status = cudaMalloc(&queue, bytes);
  if (status == cudaSuccess && !loses_queue) return cudaFree(queue);
  return status;
}
