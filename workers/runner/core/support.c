#include "support.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void fail(Failure failure, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("error: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  /* A runtime's exit handlers may crash or hang after a failure, which would hide this status. */
  _Exit(failure);
}

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) fail(FAILED_MEMORY, "no memory for %zu items of %zu bytes", count, size);
  return memory;
}

FILE *open_file(const char *path, const char *mode) {
  FILE *file = fopen(path, mode);
  if (!file) fail(FAILED_FILE, "cannot open %s: %s", path, strerror(errno));
  return file;
}

void close_file(FILE *file, const char *path) {
  int failed = ferror(file);
  if (fclose(file) != 0 || failed) fail(FAILED_FILE, "cannot finish with %s: %s", path, strerror(errno));
}

void *open_library(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  if (!library) fail(FAILED_LIBRARY, "%s", dlerror());
  return library;
}

void *require_symbol(void *library, const char *name) {
  void *symbol = dlsym(library, name);
  if (!symbol) fail(FAILED_LIBRARY, "the runtime has no function %s", name);
  return symbol;
}

double now_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/* getrusage would not do: its figure includes the process that started this one. */
unsigned long long peak_memory_bytes(void) {
  unsigned long long kilobytes = 0;
  char line[256];
  FILE *status = fopen("/proc/self/status", "r");
  if (!status) return 0;
  while (fgets(line, sizeof line, status) && sscanf(line, "VmHWM: %llu", &kilobytes) != 1) continue;
  fclose(status);
  return kilobytes * 1024;
}
