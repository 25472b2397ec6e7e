#include "api.h"

LiteRt litert;

void litert_load(const char *library_path) {
  void *library = open_library(library_path);
#define LITERT_FIND(result, name, ...) litert.name = require_symbol(library, "LiteRt" #name);
  LITERT_FUNCTIONS(LITERT_FIND)
}

/* LiteRT has no text for a status code. It prints the reason itself. */
void litert_check(int status, Failure failure, const char *function) {
  if (status) fail(failure, "LiteRt%s failed with status %d", function, status);
}
