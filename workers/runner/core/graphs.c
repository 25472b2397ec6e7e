#include "graphs.h"

#include <stdlib.h>
#include <string.h>

#include "support.h"

Graphs graphs_described(const Manifest *manifest) {
  Graphs graphs = {.manifest = manifest, .count = manifest_count(manifest, "graph")};
  if (!graphs.count) fail(FAILED_FILE, "the manifest lacks a line for graph");
  graphs.each = allocate(graphs.count, sizeof *graphs.each);
  for (size_t index = 0; index < graphs.count; index++) {
    graphs.each[index].name = manifest_text(manifest, "graph", index);
    graphs.each[index].manifest = manifest_section(manifest, "graph", index);
  }
  return graphs;
}

void graphs_open(const Graphs *graphs, const char *profile) {
  for (size_t index = 0; index < graphs->count; index++) {
    graphs->each[index].engine = engine_open(graphs->each[index].manifest, index == 0 ? profile : NULL);
  }
}

void graphs_close(const Graphs *graphs) {
  for (size_t index = graphs->count; index-- > 0;) {
    engine_close(graphs->each[index].engine);
    graphs->each[index].engine = NULL;
  }
}

void graphs_free(Graphs *graphs) {
  for (size_t index = 0; index < graphs->count; index++) manifest_free(graphs->each[index].manifest);
  free(graphs->each);
}

const Graph *graph_named(const Graphs *graphs, const char *name) {
  for (size_t index = 0; index < graphs->count; index++) {
    if (strcmp(graphs->each[index].name, name) == 0) return &graphs->each[index];
  }
  fail(FAILED_FILE, "the manifest has no graph called %s", name);
}
