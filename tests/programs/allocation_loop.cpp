// For the benchmark: allocation_loop cuda|malloc THREADS PAIRS [STACKS]
// Allocates and frees 40 frames deep, and prints the seconds that it took.
#include <cuda.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <vector>

namespace {

bool use_cuda = false;

[[gnu::noinline]] void pair() {
  if (use_cuda) {
    CUdeviceptr address = 0;
    cuMemAlloc(&address, 256);
    cuMemFree(address);
  } else {
    void* volatile address = std::malloc(256);
    std::free(address);
  }
}

// Each bit of `path` picks one of two functions, innermost first, so each path is another stack.
template <int Branch>
[[gnu::noinline]] void descend(int depth, unsigned long path) {
  if (depth == 0) {
    pair();
  } else if ((path >> (depth - 1)) % 2 == 0) {
    descend<0>(depth - 1, path);
  } else {
    descend<1>(depth - 1, path);
  }
  asm volatile("" : : "r"(Branch) : "memory");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  use_cuda = std::string_view(argv[1]) == "cuda";
  const unsigned long pairs = std::strtoul(argv[3], nullptr, 10);
  const unsigned long stacks = argc > 4 ? std::strtoul(argv[4], nullptr, 10) : 1;
  pair();
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> threads(std::strtoul(argv[2], nullptr, 10));
    for (std::jthread& thread : threads) {
      thread = std::jthread([&, share = pairs / threads.size()] {
        for (unsigned long i = 0; i < share; ++i) descend<0>(36, i % stacks);
      });
    }
  }
  std::printf("%f\n",
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
