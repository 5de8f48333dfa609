/* Calls a kernel from `kiln aot` on several shapes, with memory from a pool.
 * It runs on the GPU if there is one, and else on the simulator. */

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "softmax.h"

enum { kMaxBlocks = 16 };

/* Keeps every block that it has had, and lends the smallest that fits. All work
 * is on one stream, so a block may be lent again as soon as it is back. */
typedef struct {
  KilnContext context;
  struct Block {
    void* data;
    int64_t size_bytes;
    bool is_lent;
  } blocks[kMaxBlocks];
  int block_count;
  /* The buffer whose contents the program no longer needs, if there is one. */
  void* spent;
} Pool;

static void* Lend(Pool* pool, int64_t size_bytes) {
  struct Block* best = NULL;
  for (int i = 0; i < pool->block_count; ++i) {
    struct Block* block = &pool->blocks[i];
    if (!block->is_lent && block->size_bytes >= size_bytes &&
        (best == NULL || block->size_bytes < best->size_bytes)) {
      best = block;
    }
  }
  if (best == NULL) {
    if (pool->block_count == kMaxBlocks) return NULL;
    void* data = KilnAllocate(&pool->context, size_bytes);
    if (data == NULL) return NULL;
    best = &pool->blocks[pool->block_count++];
    *best = (struct Block){.data = data, .size_bytes = size_bytes};
  }
  best->is_lent = true;
  return best->data;
}

static void* Alloc(void* user, int64_t count, int64_t element_bytes,
                   int32_t output, const KilnForwardable* forwardable,
                   int32_t forwardable_count) {
  Pool* pool = user;
  for (int32_t i = 0; i < forwardable_count; ++i) {
    if (forwardable[i].data == pool->spent) return pool->spent;
  }
  return Lend(pool, count * element_bytes);
}

static void Dealloc(void* user, void* data) {
  Pool* pool = user;
  for (int i = 0; i < pool->block_count; ++i) {
    if (pool->blocks[i].data == data) pool->blocks[i].is_lent = false;
  }
}

static void ReportError(void* user, int32_t code, const char* message) {
  fprintf(stderr, "error %d: %s\n", code, message);
}

/* A float holds it exactly. */
static double Logit(int64_t index) { return (double)(index * 37 % 101) / 8; }

/* The largest relative error in a softmax of those logits. */
static double WorstError(const float* values, int64_t rows, int64_t columns) {
  double worst = 0;
  for (int64_t first = 0; first < rows * columns; first += columns) {
    double total = 0;
    for (int64_t i = first; i < first + columns; ++i) total += exp(Logit(i));
    for (int64_t i = first; i < first + columns; ++i) {
      const double error = fabs(values[i] * total / exp(Logit(i)) - 1);
      if (isnan(error) || error > worst) worst = error;
    }
  }
  return worst;
}

static bool Run(Pool* pool, int64_t rows, int64_t columns, bool in_place) {
  const KilnContext* context = &pool->context;
  const int64_t size_bytes = rows * columns * (int64_t)sizeof(float);
  KilnArray logits = {Lend(pool, size_bytes), 2, {rows, columns}};
  KilnArray result = {0};
  float* host = malloc(size_bytes);
  pool->spent = in_place ? logits.data : NULL;
  for (int64_t i = 0; host != NULL && i < rows * columns; ++i)
    host[i] = (float)Logit(i);

  bool is_right =
      KilnUpload(context, logits.data, host, size_bytes) == KILN_OK &&
      softmax(context, &logits, &result) == KILN_OK &&
      KilnDownload(context, host, result.data, size_bytes) == KILN_OK;
  if (is_right) {
    const double error = WorstError(host, rows, columns);
    is_right = error < 1e-5;
    printf("%lld by %lld%s: error %.1e; the pool has %d blocks\n",
           (long long)rows, (long long)columns,
           result.data == logits.data ? ", in place" : "", error,
           pool->block_count);
  }
  Dealloc(pool, logits.data);
  Dealloc(pool, result.data);
  free(host);
  return is_right;
}

int main(void) {
  Pool pool = {.context = {.version = KILN_CONTEXT_VERSION,
                           .user = &pool,
                           .alloc = Alloc,
                           .dealloc = Dealloc,
                           .report_error = ReportError}};
  if (KilnOpenDevice(NULL, 0, 0, &pool.context.device) != KILN_OK) {
    fprintf(stderr, "%s\n", KilnLastError());
    return EXIT_FAILURE;
  }
  printf("On %s:\n", KilnDeviceKind(pool.context.device));
  const bool is_right =
      Run(&pool, 4, 50257, true) && Run(&pool, 64, 1024, false) &&
      Run(&pool, 1000, 10, false) && Run(&pool, 3, 131072, true);
  for (int i = 0; i < pool.block_count; ++i)
    KilnFree(&pool.context, pool.blocks[i].data);
  KilnCloseDevice(pool.context.device);
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
