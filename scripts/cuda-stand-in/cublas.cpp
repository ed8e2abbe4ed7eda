// A reference cuBLAS. It refuses what the documentation rules out, and whatever reaches outside an allocation.
#include "stand-in.h"
#include <algorithm>
#include <cublas_v2.h>

struct cublasContext {
  CUstream stream = nullptr;
  bool has_workspace = false;
};

namespace {

// The column-major matrices of a batch, as a product reads them.
struct Operand {
  const void *data;
  cudaDataType type;
  bool is_transposed;
  long long rows, columns, leading, stride;

  size_t width() const { return type == CUDA_R_16BF ? 2 : 4; }

  bool is_valid(int batch) const {
    const long long down = is_transposed ? columns : rows, across = is_transposed ? rows : columns;
    const long long extent = (batch - 1) * stride + (across - 1) * leading + down;
    return leading >= down && stride >= 0 && (size_t)data % width() == 0 && is_device_memory(data, extent * width());
  }

  // One of the matrices in float32, column after column.
  std::vector<float> read(int matrix) const {
    std::vector<float> values(rows * columns);
    for (long long j = 0; j < columns; j++)
      for (long long i = 0; i < rows; i++) {
        const long long at = matrix * stride + (is_transposed ? i * leading + j : j * leading + i);
        values[j * rows + i] = type == CUDA_R_16BF ? __builtin_bit_cast(float, ((const uint16_t *)data)[at] << 16)
                                                   : ((const float *)data)[at];
      }
    return values;
  }
};

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t *handle) { return *handle = new cublasContext, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasDestroy(cublasHandle_t handle) { return delete handle, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasGetVersion(cublasHandle_t, int *version) { return *version = CUBLAS_VERSION, CUBLAS_STATUS_SUCCESS; }

// Setting the stream also resets the workspace.
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return *handle = {stream, false}, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes) {
  handle->has_workspace = (size_t)workspace % 256 == 0 && is_device_memory(workspace, bytes);
  return handle->has_workspace ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                          int n, int k, const void *alpha_at, const void *a_at, cudaDataType a_type,
                                          int lda, long long a_stride, const void *b_at, cudaDataType b_type, int ldb,
                                          long long b_stride, const void *beta_at, void *c_at, cudaDataType c_type,
                                          int ldc, long long c_stride, int batch, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
  const Operand a = {a_at, a_type, op_a == CUBLAS_OP_T, m, k, lda, a_stride};
  const Operand b = {b_at, b_type, op_b == CUBLAS_OP_T, k, n, ldb, b_stride};
  const Operand c = {c_at, c_type, false, m, n, ldc, c_stride};
  if (a_type != b_type || (a_type != CUDA_R_32F && a_type != CUDA_R_16BF) || c_type != CUDA_R_32F ||
      compute != CUBLAS_COMPUTE_32F || algorithm != CUBLAS_GEMM_DEFAULT)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  // Without a workspace of its own, cuBLAS would add allocations to a graph.
  if (std::min({m, n, k, batch}) < 1 || op_a > CUBLAS_OP_T || op_b > CUBLAS_OP_T || !handle->has_workspace ||
      !a.is_valid(batch) || !b.is_valid(batch) || !c.is_valid(batch) || c_at == a_at || c_at == b_at)
    return CUBLAS_STATUS_INVALID_VALUE;
  const float alpha = *(const float *)alpha_at, beta = *(const float *)beta_at;
  const CUresult error = enqueue(handle->stream, [=] {
    if (!a.is_valid(batch) || !b.is_valid(batch) || !c.is_valid(batch)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (int matrix = 0; matrix < batch; matrix++) {
      const std::vector<float> left = a.read(matrix), right = b.read(matrix);
      for (size_t j = 0; j < (size_t)n; j++) {
        std::vector<float> sums(m);
        for (size_t l = 0; l < (size_t)k; l++)
          for (int i = 0; i < m; i++) sums[i] += left[l * m + i] * right[j * k + l];
        float *out = (float *)c_at + matrix * c_stride + j * ldc;
        for (int i = 0; i < m; i++) out[i] = alpha * sums[i] + (beta == 0 ? 0 : beta * out[i]);
      }
    }
    return CUDA_SUCCESS;
  });
  return error ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void *alpha, const void *a, cudaDataType a_type, int lda, const void *b,
                            cudaDataType b_type, int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta, c,
                                    c_type, ldc, 0, 1, compute, algorithm);
}
