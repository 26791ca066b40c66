// A filter that returns early on a blank frame, and forgets its scratch buffer when it does.
// With --mended it frees the buffer on every path.
#include <cstdio>
#include <cstdlib>
#include <string_view>

constexpr int kPixels = 1 << 20;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

__global__ void smooth(const float* in, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = (in[i] + in[(i + 1) % kPixels]) / 2;
}

void filter(float* image, bool blank, bool mended) {
  float* scratch = nullptr;
  check(cudaMalloc(&scratch, kPixels * sizeof(float)));  // leaks
  smooth<<<kPixels / 256, 256>>>(image, scratch);
  if (blank) {
    if (mended) check(cudaFree(scratch));
    return;
  }
  smooth<<<kPixels / 256, 256>>>(scratch, image);
  check(cudaFree(scratch));
}

int main(int argc, char** argv) {
  const bool mended = argc > 1 && std::string_view(argv[1]) == "--mended";
  float* image = nullptr;
  check(cudaMalloc(&image, kPixels * sizeof(float)));
  check(cudaMemset(image, 0, kPixels * sizeof(float)));
  for (int frame = 1; frame <= 200; ++frame) filter(image, frame % 4 == 0, mended);
  check(cudaDeviceSynchronize());
  check(cudaFree(image));
}
