/* The runner: `runner manifest.txt` checks, measures and profiles a model, and writes its results to out/. */
#include <stdbool.h>
#include <stdlib.h>

#include "engine.h"
#include "state.h"
#include "support.h"

static const char INPUTS[] = "inputs.tensors";
static const char OUTPUTS[] = "out/outputs.tensors";
static const char REPORT[] = "out/report.json";
static const char MEASURED[] = "out/measured";
static const char PROFILE[] = "out/profile";

enum { PROFILED_RUNS = 6, NEWS_EVERY_MS = 2000 };
/* Warming up and profiling may each take this share of the measuring time. */
static const double SIDE_SHARE = 0.25;

typedef struct {
  const Manifest *manifest;
  Engine *engine;
  size_t input_count;
  Tensor *inputs;
  State state;
  size_t repeats; /* The runs since hidden state was fresh. */
  double budget_ms;
  double first_run_ms;
  double news_due_ms;
} Run;

static bool news_is_due(Run *run) {
  if (now_ms() < run->news_due_ms) return false;
  run->news_due_ms = now_ms() + NEWS_EVERY_MS;
  return true;
}

static double timed_run(const Run *run) {
  double started = now_ms();
  engine_run(run->engine);
  return now_ms() - started;
}

static void free_inputs(Run *run) {
  for (size_t index = 0; run->inputs && index < run->input_count; index++) free(run->inputs[index].data);
  free(run->inputs);
}

/* One more run of the last sample. Hidden state that has run on for long enough is reset first, which is not timed. */
static double repeated_run(Run *run) {
  size_t most = run->state.most_repeats;
  if (most && run->repeats >= most) {
    engine_reset(run->engine);
    engine_set_inputs(run->engine, run->inputs);
    /* A reset loads the model again, and the first run after that is slower. */
    run->repeats = most > 1;
    if (most > 1) engine_run(run->engine);
  }
  run->repeats++;
  return timed_run(run);
}

static void load_sample(Run *run, FILE *file, size_t sample) {
  Tensor *inputs = allocate(run->input_count, sizeof *inputs);
  for (size_t index = 0; index < run->state.own_inputs; index++) inputs[index] = tensor_read(file);
  state_supply(&run->state, run->engine, sample, inputs);
  engine_set_inputs(run->engine, inputs);
  free_inputs(run);
  run->inputs = inputs;
}

/* These come first, so that no warm-up run can have touched the model's state. */
static void run_samples(Run *run) {
  size_t count = run->state.samples;
  FILE *inputs = open_file(INPUTS, "rb");
  FILE *outputs = open_file(OUTPUTS, "wb");
  for (size_t sample = 1; sample <= count; sample++) {
    load_sample(run, inputs, sample - 1);
    double elapsed_ms = timed_run(run);
    if (sample == 1) run->first_run_ms = elapsed_ms;
    for (size_t index = 0; index < run->state.own_outputs; index++) {
      Tensor output = engine_output(run->engine, index);
      tensor_write(outputs, &output);
    }
    if (sample < count && news_is_due(run)) printf("Ran sample %zu of %zu\n", sample, count);
  }
  run->repeats = run->state.most_repeats;
  close_file(inputs, INPUTS);
  close_file(outputs, OUTPUTS);
  printf("Ran %zu sample%s; the first run took %.3f ms\n", count, count == 1 ? "" : "s", run->first_run_ms);
}

/* Makes up to `count` runs, as many as the side share has time for. */
static void run_aside(Run *run, double count) {
  double deadline = now_ms() + run->budget_ms * SIDE_SHARE;
  for (double last_ms = run->first_run_ms; count > 0 && now_ms() + last_ms <= deadline; count--) {
    last_ms = repeated_run(run);
  }
}

/* Samples go straight to the report, so that their number does not show in the peak memory. */
static void measure(Run *run, FILE *report) {
  size_t wanted = (size_t)manifest_number(run->manifest, "runs"), made = 0;
  if (wanted) printf("Measuring up to %zu runs, for up to %g s\n", wanted, run->budget_ms / 1e3);
  double deadline = now_ms() + run->budget_ms;
  fputs("\"samples_ms\": [", report);
  while (made < wanted && (made == 0 || now_ms() < deadline)) {
    fprintf(report, "%s%.6f", made ? "," : "", repeated_run(run));
    made++;
    if (news_is_due(run)) printf("Measured %zu so far\n", made);
  }
  fputs("], ", report);
}

/* Profiling slows a runtime down, so it has a session of its own. */
static void profile(Run *run) {
  puts("Timing each operator");
  run->engine = engine_open(run->manifest, PROFILE);
  engine_set_inputs(run->engine, run->inputs);
  engine_run(run->engine);
  /* A reset would lose the profile. */
  size_t most = run->state.most_repeats;
  run->repeats = 1;
  run_aside(run, (double)(most && most < PROFILED_RUNS ? most : PROFILED_RUNS) - 1);
  engine_close(run->engine);
}

int main(int argc, char **argv) {
  if (argc != 2) fail(FAILED_FILE, "usage: %s MANIFEST", argv[0]);
  setvbuf(stdout, NULL, _IOLBF, 0);
  Manifest *manifest = manifest_read(argv[1]);
  Run run = {
      .manifest = manifest,
      .input_count = manifest_count(manifest, "input"),
      .state = state_described(manifest),
      .budget_ms = manifest_number(manifest, "seconds") * 1e3,
      .news_due_ms = now_ms() + NEWS_EVERY_MS,
  };
  const char *runtime = engine_start(manifest);
  double started = now_ms();
  run.engine = engine_open(manifest, NULL);
  double load_ms = now_ms() - started;
  printf("%s loaded the model in %.1f ms\n", runtime, load_ms);

  run_samples(&run);
  run_aside(&run, manifest_number(manifest, "warmup"));
  FILE *report = open_file(REPORT, "w");
  fprintf(report, "{\"load_ms\": %.6f, \"first_run_ms\": %.6f, ", load_ms, run.first_run_ms);
  measure(&run, report);
  fprintf(report, "\"peak_memory_bytes\": %llu}\n", peak_memory_bytes());
  close_file(report, REPORT);
  engine_close(run.engine);
  close_file(open_file(MEASURED, "w"), MEASURED);

  if (manifest_number(manifest, "profile") > 0) profile(&run);
  free_inputs(&run);
  manifest_free(manifest);
  return EXIT_SUCCESS;
}
