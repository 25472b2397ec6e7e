/* The runner's engine for ExecuTorch. Its delegates are whichever libraries it is linked with. */
#include <executorch/extension/module/module.h>
#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/platform/platform.h>
#include <executorch/runtime/platform/runtime.h>
#ifdef ET_EVENT_TRACER_ENABLED
#include <executorch/devtools/etdump/etdump_flatcc.h>
#endif

#include <cstdlib>
#include <cstring>

#include "tensors.h"

extern "C" {
#include "engine.h"
#include "support.h"
}

#ifdef EDGEWEB_THREADPOOL
/* The wheels export these, but leave out their header. */
namespace executorch::extension::threadpool {
class ThreadPool {
 public:
  bool _unsafe_reset_threadpool(uint32_t thread_count);
};
ThreadPool *get_threadpool();
}  // namespace executorch::extension::threadpool
#endif

using executorch::extension::Module;
using executorch::runtime::Error;
using executorch::runtime::EValue;

struct Engine {
  const Manifest *manifest;
  const char *profile;
  std::string method;
  std::unique_ptr<Module> module;
  std::vector<executorch::extension::TensorPtr> tensors;
  std::vector<std::vector<char>> reordered_inputs;
  std::vector<char> reordered_output;
  std::vector<std::vector<char>> unplanned_outputs;
  std::vector<EValue> inputs, outputs;
};

namespace {

void check(Error error, Failure failure, const char *doing) {
  if (error == Error::Ok) return;
  fail(failure, "ExecuTorch could not %s: %s (0x%x)", doing, executorch::runtime::to_string(error),
       static_cast<unsigned>(error));
}

/* On Android, ExecuTorch would write to logcat alone. What it says of an unknown CPU's cores means nothing. */
void print_message(et_timestamp_t, et_pal_log_level_t level, const char *file, const char *, size_t line,
                   const char *message, size_t) {
  if (level == kDebug || level == kInfo || std::strstr(file, "cpuinfo_utils")) return;
  fprintf(stderr, "%c executorch:%s:%zu] %s\n", static_cast<char>(level), file, line, message);
}

/* Each line is a delegate, one of its options and a number. Those under `key` apply from the next load on. */
void set_options(const Manifest *manifest, const char *key) {
  for (size_t index = 0; index < manifest_count(manifest, key); index++) {
    const char *line = manifest_text(manifest, key, index);
    executorch::runtime::BackendOption option;
    char delegate[64];
    int value;
    static_assert(sizeof option.key >= 64);
    if (sscanf(line, "%63s %63s %d", delegate, option.key, &value) != 3) fail(FAILED_FILE, "bad option: %s", line);
    option.value = value;
    check(executorch::runtime::set_option(delegate, {&option, 1}), FAILED_LIBRARY, line);
  }
}

/* A program may be exported to write its outputs to its caller's memory. */
void supply_outputs(Engine *engine) {
  auto method = engine->module->method_meta(engine->method);
  check(method.error(), FAILED_LOAD, "describe the method");
  engine->unplanned_outputs.resize(method->num_outputs());
  for (size_t index = 0; index < method->num_outputs(); index++) {
    auto output = method->output_tensor_meta(index);
    if (!output.ok() || output->is_memory_planned()) continue;
    std::vector<char> &memory = engine->unplanned_outputs[index];
    memory.resize(output->nbytes());
    auto tensor = executorch::extension::from_blob(memory.data(), {output->sizes().begin(), output->sizes().end()},
                                                   output->scalar_type());
    check(engine->module->set_output(engine->method, *tensor, index), FAILED_LOAD, "place an output");
  }
}

void load_method(Engine *engine) {
  Error error = engine->module->load_method(engine->method);
  /* A delegate that cannot reach its hardware can report only these two errors. */
  bool in_delegate = error == Error::Internal || error == Error::InvalidState;
  bool accelerated = manifest_count(engine->manifest, "accelerated") > 0;
  check(error, accelerated && in_delegate ? FAILED_ACCELERATOR : FAILED_LOAD, "load the method");
  supply_outputs(engine);
}

#ifdef ET_EVENT_TRACER_ENABLED
std::unique_ptr<executorch::runtime::EventTracer> new_tracer() {
  return std::make_unique<executorch::etdump::ETDumpGen>();
}

void save_profile(const Engine *engine) {
  auto dump = static_cast<executorch::etdump::ETDumpGen *>(engine->module->event_tracer())->get_etdump_data();
  FILE *file = open_file(engine->profile, "wb");
  if (dump.buf) fwrite(dump.buf, 1, dump.size, file);
  close_file(file, engine->profile);
  free(dump.buf);
}
#else
/* An administrator's own build may have no tracer, and then there are no times for the model's operators. */
std::unique_ptr<executorch::runtime::EventTracer> new_tracer() { return nullptr; }
void save_profile(const Engine *) {}
#endif

}  // namespace

const char *engine_start(const Manifest *manifest) {
  executorch::runtime::register_pal(executorch::runtime::PalImpl::create(print_message, __FILE__));
  executorch::runtime::runtime_init();
#ifdef EDGEWEB_THREADPOOL
  auto threads = static_cast<uint32_t>(manifest_number(manifest, "threads"));
  auto *pool = executorch::extension::threadpool::get_threadpool();
  if (pool && threads > 0) pool->_unsafe_reset_threadpool(threads);
#endif
  set_options(manifest, "delegate_option");
  return "ExecuTorch";
}

Engine *engine_open(const Manifest *manifest, const char *profile) {
  auto *engine = new Engine();
  engine->manifest = manifest;
  engine->profile = profile;
  engine->method = manifest_text(manifest, "method", 0);
  if (profile) set_options(manifest, "profiling_option");
  engine->module = std::make_unique<Module>(manifest_text(manifest, "model", 0), Module::LoadMode::Mmap,
                                            profile ? new_tracer() : nullptr);
  check(engine->module->load(), FAILED_LOAD, "read the model");
  load_method(engine);
  return engine;
}

void engine_close(Engine *engine) {
  if (engine->profile) save_profile(engine);
  delete engine;
}

void engine_set_inputs(Engine *engine, const Tensor *inputs) {
  auto method = engine->module->method_meta(engine->method);
  check(method.error(), FAILED_RUN, "describe the method");
  size_t count = manifest_count(engine->manifest, "input");
  engine->inputs.clear();
  engine->tensors.clear();
  engine->reordered_inputs.resize(count);
  for (size_t index = 0; index < count; index++) {
    auto wanted = method->input_tensor_meta(index);
    check(wanted.error(), FAILED_RUN, "describe an input");
    engine->tensors.push_back(to_executorch(inputs[index], *wanted, engine->reordered_inputs[index]));
    engine->inputs.emplace_back(*engine->tensors.back());
  }
}

/* A method's buffers get their first values only when it is loaded. */
void engine_reset(Engine *engine) {
  if (engine->outputs.empty() || manifest_number(engine->manifest, "stateful") <= 0) return;
  engine->outputs.clear();
  engine->module->unload_method(engine->method);
  load_method(engine);
}

/* Inputs are given each time, because a run may use their memory for other values. */
void engine_run(Engine *engine) {
  auto outputs = engine->module->execute(engine->method, engine->inputs);
  check(outputs.error(), FAILED_RUN, "run the method");
  engine->outputs = std::move(*outputs);
}

Tensor engine_output(Engine *engine, size_t index) {
  /* Inputs that the model changes in place come before its own outputs. */
  size_t count = manifest_count(engine->manifest, "output"), given = engine->outputs.size();
  if (given < count) fail(FAILED_RUN, "the method gave %zu outputs, not %zu", given, count);
  return from_executorch(engine->outputs[given - count + index], engine->reordered_output);
}
