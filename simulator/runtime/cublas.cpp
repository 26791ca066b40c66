// cuBLAS calls that succeed and compute nothing.
#include <array>
#include <cstring>

#include "simulator/export.h"

namespace vramscope::simulator {
namespace {

// Zeroed, so that the real library takes it for a handle that is not initialized, and refuses a
// call that is missing here.
int give_handle(void** handle) {
  static std::array<char, 1 << 14> zeroed;
  return store<void*>(handle, zeroed.data());
}

}  // namespace

SIM_EXPORT(cublasCreate_v2, (void** handle)) { return give_handle(handle); }
SIM_EXPORT(cublasLtCreate, (void** handle)) { return give_handle(handle); }
SIM_EXPORT(cublasGetMathMode, (void*, int* mode)) { return store(mode, 0); }
SIM_EXPORT(cublasGetPointerMode_v2, (void*, int* mode)) { return store(mode, 0); }
SIM_EXPORT(cublasGetStream_v2, (void*, void** stream)) { return store<void*>(stream, nullptr); }

SIM_EXPORT(cublasLtMatmulAlgoGetHeuristic,
           (void*, void*, void*, void*, void*, void*, void*, int, void* results, int* count)) {
  constexpr std::size_t kResultBytes = 96;  // cublasLtMatmulHeuristicResult_t
  std::memset(results, 0, kResultBytes);
  return store(count, 1);
}

SIM_SUCCEEDS(cublasDestroy_v2)
SIM_SUCCEEDS(cublasLtDestroy)
SIM_SUCCEEDS(cublasSetMathMode)
SIM_SUCCEEDS(cublasSetPointerMode_v2)
SIM_SUCCEEDS(cublasSetStream_v2)
SIM_SUCCEEDS(cublasSetWorkspace_v2)
SIM_SUCCEEDS(cublasLtMatmul)
SIM_SUCCEEDS(cublasDotEx)
SIM_SUCCEEDS(cublasGemmEx)
SIM_SUCCEEDS(cublasGemmBatchedEx)
SIM_SUCCEEDS(cublasGemmStridedBatchedEx)
SIM_SUCCEEDS(cublasSgemmEx)
SIM_SUCCEEDS(cublasHgemm)
SIM_SUCCEEDS(cublasHgemmStridedBatched)
SIM_SUCCEEDS(cublasSdot_v2)
SIM_SUCCEEDS(cublasDdot_v2)
SIM_SUCCEEDS(cublasCdotc_v2)
SIM_SUCCEEDS(cublasCdotu_v2)
SIM_SUCCEEDS(cublasZdotc_v2)
SIM_SUCCEEDS(cublasZdotu_v2)
SIM_SUCCEEDS(cublasSnrm2_v2)
SIM_SUCCEEDS(cublasDnrm2_v2)

#define SIM_EACH_TYPE(routine)   \
  SIM_SUCCEEDS(cublasS##routine) \
  SIM_SUCCEEDS(cublasD##routine) \
  SIM_SUCCEEDS(cublasC##routine) \
  SIM_SUCCEEDS(cublasZ##routine)
SIM_EACH_TYPE(axpy_v2)
SIM_EACH_TYPE(copy_v2)
SIM_EACH_TYPE(scal_v2)
SIM_EACH_TYPE(gemv_v2)
SIM_EACH_TYPE(gemm_v2)
SIM_EACH_TYPE(gemmBatched)
SIM_EACH_TYPE(gemmStridedBatched)
SIM_EACH_TYPE(trsm_v2)
SIM_EACH_TYPE(trsmBatched)

}  // namespace vramscope::simulator
