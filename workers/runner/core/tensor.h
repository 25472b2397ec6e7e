/* Tensors in the file format that workers/exchange/tensors.py describes. */
#ifndef EDGEWEB_TENSOR_H
#define EDGEWEB_TENSOR_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define MAX_RANK 16

typedef enum {
  DTYPE_FLOAT16,
  DTYPE_FLOAT32,
  DTYPE_FLOAT64,
  DTYPE_BOOL,
  DTYPE_INT8,
  DTYPE_INT16,
  DTYPE_INT32,
  DTYPE_INT64,
  DTYPE_UINT8,
  DTYPE_UINT16,
  DTYPE_UINT32,
  DTYPE_UINT64,
  DTYPE_COUNT,
} Dtype;

typedef struct {
  Dtype dtype;
  size_t rank;
  int64_t shape[MAX_RANK];
  void *data;
} Tensor;

size_t tensor_bytes(const Tensor *tensor);
/* Finds a runtime's own code for a type in its table, which is indexed by Dtype. */
Dtype dtype_with_code(const int codes[DTYPE_COUNT], int code);

/* Both return a tensor whose data the caller frees. */
Tensor tensor_read(FILE *file);
Tensor tensor_copy(const Tensor *tensor);
void tensor_write(FILE *file, const Tensor *tensor);

#endif
