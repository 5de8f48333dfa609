/* Times a softmax with dynamic sizes against its static twins, and prints a
 * Markdown table. On the simulator it runs only the smallest. */

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "softmax.h"
#include "softmax_1024_50257.h"
#include "softmax_32768_1024.h"
#include "softmax_64_1024.h"
#include "softmax_8192_4096.h"

typedef int32_t (*Softmax)(const KilnContext*, const KilnArray*, KilnArray*);

static const struct {
  int64_t rows, columns;
  Softmax twin;
} kSizes[] = {{64, 1024, softmax_64_1024},
              {32768, 1024, softmax_32768_1024},
              {8192, 4096, softmax_8192_4096},
              {1024, 50257, softmax_1024_50257}};

static void Require(bool holds) {
  if (holds) return;
  fprintf(stderr, "%s\n", KilnLastError());
  exit(EXIT_FAILURE);
}

/* Every call writes to the one buffer that `user` is. */
static void* Alloc(void* user, int64_t count, int64_t element_bytes,
                   int32_t output, const KilnForwardable* forwardable,
                   int32_t forwardable_count) {
  return user;
}
static void Dealloc(void* user, void* data) {}

static double Now(void) {
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Lowers `least` to the seconds for each of so many calls in a row. */
static void Time(const KilnContext* context, Softmax function,
                 const KilnArray* input, int calls, double* least) {
  const double start = Now();
  KilnArray output;
  for (int i = 0; i < calls; ++i)
    Require(function(context, input, &output) == KILN_OK);
  Require(KilnSynchronize(context) == KILN_OK);
  const double seconds = (Now() - start) / calls;
  if (*least == 0 || seconds < *least) *least = seconds;
}

int main(void) {
  KilnContext context = {
      .version = KILN_CONTEXT_VERSION, .alloc = Alloc, .dealloc = Dealloc};
  Require(KilnOpenDevice(NULL, 0, 0, &context.device) == KILN_OK);
  const bool simulates = strcmp(KilnDeviceKind(context.device), "sim") == 0;
  const int calls = simulates ? 1 : 100;
  printf(
      "| Softmax of f32 | Static (us) | Dynamic (us) | Ratio "
      "|\n|---|--:|--:|--:|\n");
  for (size_t i = 0; i < (simulates ? 1 : sizeof kSizes / sizeof *kSizes);
       ++i) {
    const int64_t count = kSizes[i].rows * kSizes[i].columns;
    const int64_t size_bytes = count * (int64_t)sizeof(float);
    float* host = malloc(size_bytes);
    for (int64_t j = 0; host != NULL && j < count; ++j)
      host[j] = (float)(j * 37 % 101) / 10;
    const KilnArray input = {KilnAllocate(&context, size_bytes),
                             2,
                             {kSizes[i].rows, kSizes[i].columns}};
    context.user = KilnAllocate(&context, size_bytes);
    Require(KilnUpload(&context, input.data, host, size_bytes) == KILN_OK);

    double fixed = 0, dynamic = 0;
    for (int round = 0; round < 7; ++round) {
      Time(&context, kSizes[i].twin, &input, calls, &fixed);
      Time(&context, softmax, &input, calls, &dynamic);
    }
    printf("| %lld by %lld | %.1f | %.1f | %.3f |\n", (long long)kSizes[i].rows,
           (long long)kSizes[i].columns, fixed * 1e6, dynamic * 1e6,
           dynamic / fixed);
    KilnFree(&context, input.data);
    KilnFree(&context, context.user);
    free(host);
  }
  KilnCloseDevice(context.device);
  return EXIT_SUCCESS;
}
