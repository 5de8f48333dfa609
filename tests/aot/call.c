/* `call FUNCTION` runs a function of f32 arrays with a null context. An array,
 * on standard input or output, is its rank, its sizes and its elements. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scaled_sum.h"
#include "softmax.h"

static void Require(int holds) {
  if (holds) return;
  fprintf(stderr, "call: %s\n", KilnLastError());
  exit(EXIT_FAILURE);
}

static int64_t BytesOf(const KilnArray* array) {
  int64_t bytes = sizeof(float);
  for (int64_t i = 0; i < array->rank; ++i) bytes *= array->sizes[i];
  return bytes;
}

static KilnArray Read(void) {
  KilnArray array = {0};
  Require(fread(&array.rank, sizeof(int64_t), 1, stdin) == 1);
  Require(fread(array.sizes, sizeof(int64_t), array.rank, stdin) == array.rank);
  const int64_t bytes = BytesOf(&array);
  void* host = malloc(bytes + 1);
  Require(host != NULL && fread(host, 1, bytes, stdin) == bytes);
  array.data = KilnAllocate(NULL, bytes);
  Require(KilnUpload(NULL, array.data, host, bytes) == KILN_OK);
  free(host);
  return array;
}

static void Write(const KilnArray* array) {
  const int64_t bytes = BytesOf(array);
  void* host = malloc(bytes + 1);
  Require(KilnDownload(NULL, host, array->data, bytes) == KILN_OK);
  fwrite(&array->rank, sizeof(int64_t), 1, stdout);
  fwrite(array->sizes, sizeof(int64_t), array->rank, stdout);
  fwrite(host, 1, bytes, stdout);
  free(host);
}

int main(int argc, char** argv) {
  Require(argc == 2);
  KilnArray x = Read(), result;
  if (strcmp(argv[1], "softmax") == 0) {
    Require(softmax(NULL, &x, &result) == KILN_OK);
  } else {
    KilnArray y = Read();
    KilnArray factor = Read();
    Require(scaled_sum(NULL, &x, &y, &factor, &result) == KILN_OK);
    KilnFree(NULL, y.data);
    KilnFree(NULL, factor.data);
  }
  Write(&result);
  KilnFree(NULL, x.data);
  KilnFree(NULL, result.data);
  return EXIT_SUCCESS;
}
