/* The DSP's half on a chip. It holds no model, so it is built once for each version of Hexagon. */
#include <AEEStdErr.h>
#include <HAP_power.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "edgeweb.h"
#include "sequence.h"

typedef struct {
  void *model;
  __typeof__(sequence_run) *run;
} Session;

static Session *session_of(remote_handle64 handle) { return (Session *)(uintptr_t)handle; }

/* FastRPC returns nothing of a call that fails, so a failure is a reason that is not empty. */
static int answer(const char *failure, char *reason, int size) {
  snprintf(reason, (size_t)size, "%s", failure ? failure : "");
  return AEE_SUCCESS;
}

/* Without a request, the DSP stays at its lowest clock. A chip that refuses is only slower. */
static void vote_for_speed(Session *session) {
  HAP_power_request_t request;
  memset(&request, 0, sizeof request);
  request.type = HAP_power_set_DCVS_v2;
  request.dcvs_v2.set_dcvs_params = 1;
  request.dcvs_v2.dcvs_params.min_corner = HAP_DCVS_VCORNER_TURBO;
  request.dcvs_v2.dcvs_params.max_corner = HAP_DCVS_VCORNER_TURBO;
  request.dcvs_v2.dcvs_params.target_corner = HAP_DCVS_VCORNER_TURBO;
  HAP_power_set(session, &request);
}

int edgeweb_open(const char *uri, remote_handle64 *handle) {
  (void)uri;
  Session *session = calloc(1, sizeof *session);
  if (!session) return AEE_ENOMEMORY;
  vote_for_speed(session);
  *handle = (uintptr_t)session;
  return AEE_SUCCESS;
}

int edgeweb_close(remote_handle64 handle) {
  if (session_of(handle)->model) dlclose(session_of(handle)->model);
  free(session_of(handle));
  return AEE_SUCCESS;
}

int edgeweb_load(remote_handle64 handle, const char *model, char *reason, int size) {
  Session *session = session_of(handle);
  session->model = dlopen(model, RTLD_NOW);
  session->run = session->model ? (__typeof__(session->run))dlsym(session->model, "sequence_run") : NULL;
  const char *detail = session->run ? NULL : dlerror();
  return answer(session->run || detail ? detail : "the DSP cannot open the model", reason, size);
}

int edgeweb_run(remote_handle64 handle, const unsigned char *inputs, int input_bytes, unsigned char *outputs,
                int output_bytes, char *reason, int size) {
  Session *session = session_of(handle);
  if (!session->run) return AEE_EBADSTATE;
  return answer(session->run(inputs, (uint32_t)input_bytes, outputs, (uint32_t)output_bytes), reason, size);
}
