#include "model.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* The mapping is private: changes to it never reach the file. */
static void map_file(Model *model, const char *path) {
  FILE *file = open_file(path, "rb");
  struct stat status;
  if (fstat(fileno(file), &status) != 0) fail(FAILED_FILE, "cannot measure %s: %s", path, strerror(errno));
  model->size = (size_t)status.st_size;
  model->content = mmap(NULL, model->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fileno(file), 0);
  if (model->content == MAP_FAILED) fail(FAILED_MEMORY, "cannot map %s: %s", path, strerror(errno));
  close_file(file, path);
}

/* Each `variable` line is the offset of the byte that marks one tensor as a variable. */
static void mark_variables(Model *model, const Manifest *manifest, bool marked) {
  for (size_t index = 0; index < manifest_count(manifest, "variable"); index++) {
    size_t offset = strtoull(manifest_text(manifest, "variable", index), NULL, 10);
    if (offset >= model->size) fail(FAILED_LOAD, "the manifest's variable lies outside the model");
    model->content[offset] = marked;
  }
}

static void choose_signature(Model *model, const Manifest *manifest) {
  const char *wanted = manifest_count(manifest, "signature") ? manifest_text(manifest, "signature", 0) : NULL;
  size_t count;
  LITERT_CALL(FAILED_LOAD, GetNumModelSignatures, model->handle, &count);
  for (; model->signature_index < count; model->signature_index++) {
    const char *key;
    LITERT_CALL(FAILED_LOAD, GetModelSignature, model->handle, model->signature_index, &model->signature);
    LITERT_CALL(FAILED_LOAD, GetSignatureKey, model->signature, &key);
    if (!wanted || strcmp(key, wanted) == 0) return;
  }
  fail(FAILED_LOAD, "the model lacks the signature %s", wanted ? wanted : "that it should have by default");
}

Model model_open(const Manifest *manifest, Handle environment) {
  Model model = {0};
  map_file(&model, manifest_text(manifest, "model", 0));
  /* LiteRT's parser refuses the variable tensors of a fused LSTM, although its interpreter runs them. The interpreter
   * reads the same bytes later, when the model is compiled, so the marks are hidden from the parser alone. */
  mark_variables(&model, manifest, false);
  LITERT_CALL(FAILED_LOAD, CreateModelFromBuffer, environment, model.content, model.size, &model.handle);
  mark_variables(&model, manifest, true);
  choose_signature(&model, manifest);
  return model;
}

void model_close(Model *model) {
  litert.DestroyModel(model->handle);
  munmap(model->content, model->size);
}
