/* Helper functions for the runner. On any failure they print the reason and exit. */
#ifndef EDGEWEB_SUPPORT_H
#define EDGEWEB_SUPPORT_H

#include <stddef.h>
#include <stdio.h>

/* Exit statuses. workers/runner/protocol.py explains each to the user. */
typedef enum {
  FAILED_FILE = 10,
  FAILED_MEMORY = 11,
  FAILED_LIBRARY = 12,
  FAILED_LOAD = 13,
  FAILED_RUN = 14,
  FAILED_ACCELERATOR = 15,
} Failure;

__attribute__((noreturn, format(printf, 2, 3))) void fail(Failure failure, const char *format, ...);

/* Zeroed, and never NULL. */
void *allocate(size_t count, size_t size);
FILE *open_file(const char *path, const char *mode);
void close_file(FILE *file, const char *path);

/* A runtime with a C API is opened by name, so that its runner links against the C library alone. */
void *open_library(const char *path);
void *require_symbol(void *library, const char *name);

double now_ms(void);
/* Zero where the kernel does not say. */
unsigned long long peak_memory_bytes(void);

#endif
