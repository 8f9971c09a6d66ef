// NVRTC, which only passes the source on, and cuBLAS, which checks its arguments as the real one does.
#include <cublas_v2.h>
#include <immintrin.h>
#include <nvrtc.h>

#include <cstring>

#include "machine.h"

using namespace standin;

struct _nvrtcProgram {
  std::string text;
};

const char* nvrtcGetErrorString(nvrtcResult) { return "NVRTC_ERROR"; }
nvrtcResult nvrtcVersion(int* major, int* minor) { return *major = 0, *minor = 0, NVRTC_SUCCESS; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*, int, const char* const*,
                               const char* const*) {
  return *program = new _nvrtcProgram{source}, NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  const std::string wanted = "--gpu-architecture=sm_";
  if (count < 1 || std::string(options[0]).rfind(wanted, 0) != 0) return NVRTC_ERROR_INVALID_OPTION;
  return program->text = (options[0] + wanted.size()) + ("\n" + program->text), NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram, size_t* size) { return *size = 1, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram, char* log) { return *log = 0, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return *size = program->text.size() + 1, NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  return std::strcpy(cubin, program->text.c_str()), NVRTC_SUCCESS;
}
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) { return delete *program, NVRTC_SUCCESS; }

struct cublasContext {
  int device;
  CUstream stream = nullptr;
};

namespace {

cublasStatus_t blas(const std::function<void()>& body) {
  return guarded(body) == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

// Column-major.
struct Matrix {
  const void* data;
  cudaDataType type;
  long long leading, batchStride, rows, columns;

  int size() const { return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2; }
  char* at(long long batch, long long row, long long column) const {
    return static_cast<char*>(const_cast<void*>(data)) + (batch * batchStride + row + column * leading) * size();
  }

  void check() const {
    require(leading >= std::max(1ll, rows), CUDA_ERROR_INVALID_VALUE, "a leading dimension is less than its rows");
    require(reinterpret_cast<std::uintptr_t>(data) % size() == 0, CUDA_ERROR_MISALIGNED_ADDRESS,
            "a matrix is misaligned");
  }

  void use(int batches, bool writing) const {
    touch(data, at(batches - 1, rows - 1, columns - 1) + size() - at(0, 0, 0), writing, running->stream->device);
  }

  double get(const char* element) const {
    if (type == CUDA_R_64F) return *reinterpret_cast<const double*>(element);
    if (type == CUDA_R_32F) return *reinterpret_cast<const float*>(element);
    const unsigned bits = *reinterpret_cast<const unsigned short*>(element);
    return type == CUDA_R_16F ? _cvtsh_ss(bits) : __builtin_bit_cast(float, bits << 16);
  }

  void set(char* element, double value) const {
    const unsigned bits = __builtin_bit_cast(unsigned, float(value));
    if (type == CUDA_R_64F) *reinterpret_cast<double*>(element) = value;
    else if (type == CUDA_R_32F) *reinterpret_cast<float*>(element) = float(value);
    else if (type == CUDA_R_16F)
      *reinterpret_cast<unsigned short*>(element) = _cvtss_sh(float(value), _MM_FROUND_TO_NEAREST_INT);
    else
      *reinterpret_cast<unsigned short*>(element) = value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

}  // namespace

const char* cublasGetStatusName(cublasStatus_t) { return "CUBLAS_STATUS_INVALID_VALUE"; }
cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return blas([&] { *handle = new cublasContext{currentDevice}; });
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return blas([&] { handle->stream = stream; });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t mode) {
  return blas([&] {
    require((mode & 15) == CUBLAS_DEFAULT_MATH, CUDA_ERROR_INVALID_VALUE, "float32 may lose precision in this mode");
  });
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t aOp, cublasOperation_t bOp, int m,
                                          int n, int k, const void* alpha, const void* aData, cudaDataType aType,
                                          int lda, long long aStride, const void* bData, cudaDataType bType, int ldb,
                                          long long bStride, const void* beta, void* cData, cudaDataType cType, int ldc,
                                          long long cStride, int batches, cublasComputeType_t compute,
                                          cublasGemmAlgo_t) {
  return blas([&] {
    const bool aPlain = aOp == CUBLAS_OP_N, bPlain = bOp == CUBLAS_OP_N, isDouble = cType == CUDA_R_64F;
    const Matrix a{aData, aType, lda, aStride, aPlain ? m : k, aPlain ? k : m},
        b{bData, bType, ldb, bStride, bPlain ? k : n, bPlain ? n : k};
    const Matrix c{cData, cType, ldc, cStride, m, n};
    require(handle->device == currentDevice, CUDA_ERROR_INVALID_CONTEXT, "a cuBLAS handle is used outside its context");
    require(aType == bType && (cType == aType || (cType == CUDA_R_32F && a.size() == 2)), CUDA_ERROR_INVALID_VALUE,
            "cuBLAS lacks these types");
    require(aType != CUDA_R_16BF || currentDevice == 0, CUDA_ERROR_INVALID_VALUE,
            "this architecture has no bfloat16 products");
    require(compute == (isDouble ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F), CUDA_ERROR_INVALID_VALUE,
            "wrong compute type");
    require(m > 0 && n > 0 && k > 0 && batches > 0 && (batches == 1 || cStride != 0), CUDA_ERROR_INVALID_VALUE,
            "wrong sizes");
    for (const Matrix& matrix : {a, b, c}) matrix.check();
    const auto scalar = [&](const void* at) {
      return isDouble ? *static_cast<const double*>(at) : *static_cast<const float*>(at);
    };
    enqueue(streamOf(handle->stream), [=, scale = scalar(alpha), kept = scalar(beta)] {
      a.use(batches, false), b.use(batches, false), c.use(batches, true);
      for (long long place = 0; place < 1ll * batches * m * n; place++) {
        const long long i = place % m, j = place / m % n, batch = place / m / n;
        long double sum = 0;
        for (int l = 0; l < k; l++)
          sum += a.get(aPlain ? a.at(batch, i, l) : a.at(batch, l, i)) *
                 b.get(bPlain ? b.at(batch, l, j) : b.at(batch, j, l));
        c.set(c.at(batch, i, j), scale * sum + (kept == 0 ? 0 : kept * c.get(c.at(batch, i, j))));
      }
    });
  });
}
