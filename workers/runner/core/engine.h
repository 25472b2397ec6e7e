/* What a backend implements to get a runner. Every function either succeeds or calls fail(). */
#ifndef EDGEWEB_ENGINE_H
#define EDGEWEB_ENGINE_H

#include "manifest.h"
#include "tensor.h"

typedef struct Engine Engine;

/* Opens the runtime, and returns its name and version. */
const char *engine_start(const Manifest *manifest);

/* Loads the manifest's model. With a `profile` path, engine_close leaves its operators' times there. */
Engine *engine_open(const Manifest *manifest, const char *profile);
void engine_close(Engine *engine);

/* Takes one tensor for each of the manifest's inputs. They stay alive until the next call or engine_close. */
void engine_set_inputs(Engine *engine, const Tensor *inputs);
/* Clears any state that the model hides between runs. */
void engine_reset(Engine *engine);
/* The call that is timed. */
void engine_run(Engine *engine);
/* One of the manifest's outputs. Its data is the engine's, and lasts until the next call of any kind. */
Tensor engine_output(Engine *engine, size_t index);

#endif
