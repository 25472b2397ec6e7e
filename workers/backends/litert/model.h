/* The manifest's TFLite file, opened in LiteRT. */
#ifndef EDGEWEB_LITERT_MODEL_H
#define EDGEWEB_LITERT_MODEL_H

#include "api.h"
#include "manifest.h"

typedef struct {
  Handle handle;
  Handle signature;
  size_t signature_index;
  unsigned char *content;
  size_t size;
} Model;

Model model_open(const Manifest *manifest, Handle environment);
void model_close(Model *model);

#endif
