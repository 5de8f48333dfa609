/* The C interface of the runtime that the objects of `kiln aot` link against.
 * docs/aot.md is its manual. Every function may be called from any thread. */
#ifndef KILN_RUNTIME_H_
#define KILN_RUNTIME_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The version of KilnContext and of its hooks. A later runtime takes every
 * earlier version, with the meaning that it had. */
#define KILN_CONTEXT_VERSION 1

#define KILN_MAX_RANK 64
/* A buffer from `alloc` starts at a multiple of this. An input that does not is
 * first copied to a temporary. */
#define KILN_ALIGNMENT_BYTES 16
/* What `alloc` is told in place of an output's number. */
#define KILN_TEMPORARY (-1)

/* What functions return. The numbers are those of abseil and gRPC. */
enum {
  KILN_OK = 0,
  KILN_INVALID_ARGUMENT = 3,
  KILN_RESOURCE_EXHAUSTED = 8,
  KILN_FAILED_PRECONDITION = 9,
  KILN_UNIMPLEMENTED = 12,
  KILN_INTERNAL = 13,
  KILN_UNAVAILABLE = 14
};

/* A dense, row-major array in a device's memory. */
typedef struct KilnArray {
  /* May be null if there are no elements. */
  void* data;
  int64_t rank;
  int64_t sizes[KILN_MAX_RANK];
} KilnArray;

/* An input whose buffer may serve as an output. */
typedef struct KilnForwardable {
  void* data;
  int64_t input;
} KilnForwardable;

/* A GPU or the simulator, with the kernels and constants loaded on it. */
typedef struct KilnDevice KilnDevice;

/* What a call runs on, and whom it asks for memory. Fields that are zero take
 * their defaults, and so do all those of a null context. */
typedef struct KilnContext {
  /* KILN_CONTEXT_VERSION. */
  int64_t version;
  /* By default one for the whole process: KilnOpenDevice(NULL, 0, 0, ...). */
  KilnDevice* device;
  /* A CUstream of the GPU's primary context. The simulator ignores it. */
  void* stream;
  /* The first argument of each hook. */
  void* user;

  /* Returns a buffer for that output, or null if there is no memory; with a
   * `count` of 0, null is no failure. It may return the data of one of the
   * `forwardable` inputs, whose elements the call then overwrites. That list is
   * null if it is empty. */
  void* (*alloc)(void* user, int64_t count, int64_t element_bytes,
                 int32_t output, const KilnForwardable* forwardable,
                 int32_t forwardable_count);
  /* Takes back a temporary, or an output of a call that has failed. Work on the
   * stream may still use it. It is never null, and never a forwarded input. Set
   * both of these hooks, or neither. */
  void (*dealloc)(void* user, void* data);
  /* Hears of each error once. The message lasts only during the call. */
  void (*report_error)(void* user, int32_t code, const char* message);
} KilnContext;

/* Flags for the simulator. A GPU ignores them. */
enum { KILN_COUNT_BYTES = 1, KILN_CHECK_RACES = 2 };

/* `kind` is "cuda", "sim", or "auto" for the GPU if there is one. Null takes it
 * from the variable KILN_DEVICE, and else is "auto". */
int32_t KilnOpenDevice(const char* kind, int32_t ordinal, uint32_t flags,
                       KilnDevice** device);
/* Waits for the device's work. Buffers must have been freed. */
void KilnCloseDevice(KilnDevice* device);
/* "cuda" or "sim". */
const char* KilnDeviceKind(const KilnDevice* device);

/* The default hooks' memory. KilnAllocate returns null if there is none, and
 * KilnFree waits for the context's stream. */
void* KilnAllocate(const KilnContext* context, int64_t size_bytes);
void KilnFree(const KilnContext* context, void* data);

/* Each of these waits for the context's stream, and returns when it is done. */
int32_t KilnUpload(const KilnContext* context, void* device_data,
                   const void* host_data, int64_t size_bytes);
int32_t KilnDownload(const KilnContext* context, void* host_data,
                     const void* device_data, int64_t size_bytes);
int32_t KilnSynchronize(const KilnContext* context);

/* The message of this thread's latest error, until its next. */
const char* KilnLastError(void);

/* What the simulator has measured since it was opened; see docs/simulator.md.
 * The bytes need KILN_COUNT_BYTES. All are zero for a GPU. */
typedef struct KilnSimStats {
  int64_t launches;
  int64_t bytes_read;
  int64_t bytes_written;
  int64_t bytes_reread;
  int64_t bytes_wide;
  int64_t bytes_coalesced;
} KilnSimStats;
KilnSimStats KilnGetSimStats(const KilnDevice* device);

#ifdef __cplusplus
}
#endif

#endif /* KILN_RUNTIME_H_ */
