#include "tensor.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "support.h"

static const struct {
  const char *name;
  size_t size;
} DTYPES[DTYPE_COUNT] = {
    [DTYPE_FLOAT16] = {"float16", 2}, [DTYPE_FLOAT32] = {"float32", 4}, [DTYPE_FLOAT64] = {"float64", 8},
    [DTYPE_BOOL] = {"bool", 1},       [DTYPE_INT8] = {"int8", 1},       [DTYPE_INT16] = {"int16", 2},
    [DTYPE_INT32] = {"int32", 4},     [DTYPE_INT64] = {"int64", 8},     [DTYPE_UINT8] = {"uint8", 1},
    [DTYPE_UINT16] = {"uint16", 2},   [DTYPE_UINT32] = {"uint32", 4},   [DTYPE_UINT64] = {"uint64", 8},
};

size_t tensor_bytes(const Tensor *tensor) {
  size_t bytes = DTYPES[tensor->dtype].size;
  for (size_t axis = 0; axis < tensor->rank; axis++) {
    if (__builtin_mul_overflow(bytes, tensor->shape[axis], &bytes)) fail(FAILED_MEMORY, "a tensor is too large");
  }
  return bytes;
}

Dtype dtype_with_code(const int codes[DTYPE_COUNT], int code) {
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    if (codes[dtype] == code) return (Dtype)dtype;
  }
  fail(FAILED_RUN, "the model gave a tensor of the unsupported type %d", code);
}

static Dtype dtype_named(const char *name) {
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    if (strcmp(DTYPES[dtype].name, name) == 0) return (Dtype)dtype;
  }
  fail(FAILED_FILE, "the inputs hold a tensor of the unknown type %s", name);
}

Tensor tensor_read(FILE *file) {
  Tensor tensor = {0};
  char name[16];
  if (fscanf(file, "%15s %zu", name, &tensor.rank) != 2 || tensor.rank > MAX_RANK) {
    fail(FAILED_FILE, "the inputs lack a tensor");
  }
  tensor.dtype = dtype_named(name);
  for (size_t axis = 0; axis < tensor.rank; axis++) {
    if (fscanf(file, "%" SCNd64, &tensor.shape[axis]) != 1) fail(FAILED_FILE, "an input lacks an axis");
  }
  size_t bytes = tensor_bytes(&tensor);
  tensor.data = allocate(bytes, 1);
  if (fgetc(file) != '\n' || fread(tensor.data, 1, bytes, file) != bytes) {
    fail(FAILED_FILE, "the inputs end inside a tensor");
  }
  return tensor;
}

Tensor tensor_copy(const Tensor *tensor) {
  Tensor copy = *tensor;
  size_t bytes = tensor_bytes(tensor);
  copy.data = allocate(bytes, 1);
  if (bytes) memcpy(copy.data, tensor->data, bytes);
  return copy;
}

void tensor_write(FILE *file, const Tensor *tensor) {
  fprintf(file, "%s %zu", DTYPES[tensor->dtype].name, tensor->rank);
  for (size_t axis = 0; axis < tensor->rank; axis++) fprintf(file, " %" PRId64, tensor->shape[axis]);
  fputc('\n', file);
  size_t bytes = tensor_bytes(tensor);
  if (bytes && fwrite(tensor->data, 1, bytes, file) != bytes) {
    fail(FAILED_FILE, "cannot write an output: %s", strerror(errno));
  }
}
