#ifndef KILN_RUNTIME_CUDA_LIBRARY_CUDNN_API_H_
#define KILN_RUNTIME_CUDA_LIBRARY_CUDNN_API_H_

#include <cuda.h>

#include <cstdint>

#include "runtime/cuda/library/libraries.h"

// The part of cuDNN 9's ABI that Kiln uses. Handles are `void*`, enums are
// `int`, and a status of 0 is success.
namespace kiln::cuda::dnn {

inline constexpr LibraryName kLibrary = {
    "cuDNN", "cudnn/lib/libcudnn.so.9", "cudnn/lib/libcudnn.so.9",
    /*out_of_memory=*/4004, "cudnnGetErrorString"};

// cudnnDataType_t
inline constexpr int kF32 = 0, kF64 = 1, kF16 = 2, kBF16 = 9;
inline constexpr int kCrossCorrelation = 1;
inline constexpr int kSpatialBatchNorm = 1;

// cudnnBackendDescriptorType_t
inline constexpr int kConvolution = 1, kEngine = 2, kEngineConfig = 3,
                     kHeuristics = 4, kPlan = 5, kForward = 10,
                     kBackwardFilter = 11, kBackwardData = 12, kGraph = 15,
                     kVariantPack = 16, kTensor = 17;

// An attribute of such a descriptor: its cudnnBackendAttributeName_t, its
// cudnnBackendAttributeType_t, and the C type of its elements.
template <typename Element>
struct Attribute {
  int name;
  int type;
};
constexpr Attribute<int64_t> Int64s(int name) { return {name, 3}; }
constexpr Attribute<float> Floats(int name) { return {name, 4}; }
constexpr Attribute<double> Doubles(int name) { return {name, 5}; }
constexpr Attribute<void*> Pointers(int name) { return {name, 6}; }
constexpr Attribute<void*> Descriptors(int name) { return {name, 15}; }

inline constexpr Attribute<int> kComputeType = {100, 1}, kMode = {101, 7},
                                kHeuristicMode = {200, 8}, kDataType = {901, 1},
                                kNumericalNotes = {1303, 11},
                                kBehaviourNotes = {1305, 19};
inline constexpr Attribute<int64_t> kDilations = Int64s(102),
                                    kWindowStrides = Int64s(103),
                                    kHighPadding = Int64s(104),
                                    kLowPadding = Int64s(105),
                                    kSpatialRank = Int64s(106),
                                    kWorkspaceBytes = Int64s(402),
                                    kAlignmentBytes = Int64s(900),
                                    kDims = Int64s(902), kStrides = Int64s(903),
                                    kId = Int64s(906), kPackIds = Int64s(1000);
inline constexpr Attribute<void*> kHeuristicGraph = Descriptors(201),
                                  kSuggestions = Descriptors(202),
                                  kConfigEngine = Descriptors(300),
                                  kPlanHandle = {400, 0},
                                  kPlanConfig = Descriptors(401),
                                  kGraphHandle = {800, 0},
                                  kOperations = Descriptors(801),
                                  kPackData = Pointers(1001),
                                  kPackWorkspace = Pointers(1003);
// Each kind of convolution has six attributes in a row, from one of these:
// alpha, beta, the convolution, the filter, the input and the output.
inline constexpr int kFirstOfForward = 700, kFirstOfBackwardData = 706,
                     kFirstOfBackwardFilter = 712;

// cudnnBackendHeurMode_t
inline constexpr int kFallbackHeuristics = 2, kQuickHeuristics = 3;
// Numerical notes, and a note of behaviour.
inline constexpr int kTensorCores = 0, kNarrowsInputs = 1, kNarrowSums = 2,
                     kNondeterministic = 4;
inline constexpr int kCompiles = 0;

// V(name without "cudnn", type)
#define KILN_CUDNN_FUNCTIONS(V)                                               \
  V(Create, int(void** handle))                                               \
  V(Destroy, int(void* handle))                                               \
  V(SetStream, int(void* handle, CUstream stream))                            \
  V(CreateTensorDescriptor, int(void** tensor))                               \
  V(SetTensorNdDescriptor, int(void* tensor, int type, int rank,              \
                               const int* dims, const int* strides))          \
  V(DestroyTensorDescriptor, int(void* tensor))                               \
  V(BackendCreateDescriptor, int(int kind, void** descriptor))                \
  V(BackendSetAttribute, int(void* descriptor, int name, int type,            \
                             int64_t count, const void* elements))            \
  V(BackendGetAttribute,                                                      \
    int(void* descriptor, int name, int type, int64_t capacity,               \
        int64_t* count, void* elements))                                      \
  V(BackendFinalize, int(void* descriptor))                                   \
  V(BackendExecute, int(void* handle, void* plan, void* variant_pack))        \
  V(BackendDestroyDescriptor, int(void* descriptor))                          \
  V(BatchNormalizationForwardInference,                                       \
    int(void* handle, int mode, const void* alpha, const void* beta, void* x, \
        const void* x_data, void* y, void* y_data, void* features,            \
        const void* scale, const void* offset, const void* mean,              \
        const void* variance, double epsilon))                                \
  V(BatchNormalizationForwardTraining,                                        \
    int(void* handle, int mode, const void* alpha, const void* beta, void* x, \
        const void* x_data, void* y, void* y_data, void* features,            \
        const void* scale, const void* offset, double momentum,               \
        void* running_mean, void* running_variance, double epsilon,           \
        void* mean, void* inverse_deviation))                                 \
  V(BatchNormalizationBackward,                                               \
    int(void* handle, int mode, const void* alpha, const void* beta,          \
        const void* feature_alpha, const void* feature_beta, void* x,         \
        const void* x_data, void* dy, const void* dy_data, void* dx,          \
        void* dx_data, void* features, const void* scale, void* d_scale,      \
        void* d_offset, double epsilon, const void* mean,                     \
        const void* inverse_deviation))

}  // namespace kiln::cuda::dnn

#endif  // KILN_RUNTIME_CUDA_LIBRARY_CUDNN_API_H_
