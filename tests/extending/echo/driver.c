/* The driver of the toy workload, for a graph with one input. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>

#include "support.h"
#include "timing.h"

static const char INPUTS[] = "inputs.tensors";
static const char OUTPUTS[] = "out/outputs.tensors";
static Tensor input;

static double run_both(void *state) {
  const Graphs *graphs = state;
  double started = now_ms();
  for (size_t index = 0; index < graphs->count; index++) {
    engine_set_inputs(graphs->each[index].engine, &input);
    engine_run(graphs->each[index].engine);
  }
  return now_ms() - started;
}

void driver_run(const Graphs *graphs, FILE *report) {
  FILE *inputs = open_file(INPUTS, "rb"), *outputs = open_file(OUTPUTS, "wb");
  input = tensor_read(inputs);
  Work work = {.timed_run = run_both, .state = (void *)graphs};
  int echoes = 0;
  for (int call = 0; call < manifest_number(graphs->manifest, "calls"); call++) {
    work.first_run_ms = run_both(work.state);
    Tensor voice = engine_output(graph_named(graphs, "voice")->engine, 0);
    Tensor echo = engine_output(graph_named(graphs, "echo")->engine, 0);
    echoes += voice.data != echo.data && memcmp(voice.data, echo.data, tensor_bytes(&voice)) == 0;
    tensor_write(outputs, &echo);
  }
  close_file(inputs, INPUTS);
  close_file(outputs, OUTPUTS);
  report_number(report, "echoes", echoes);
  timing_measure(graphs->manifest, &work, report);
}

void driver_profile(const Graphs *graphs) { run_both((void *)graphs); }

void driver_finish(void) { free(input.data); }
