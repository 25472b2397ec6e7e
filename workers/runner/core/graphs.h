/* The manifest's graphs, each loaded in the backend's engine. */
#ifndef EDGEWEB_GRAPHS_H
#define EDGEWEB_GRAPHS_H

#include "engine.h"

typedef struct {
  const char *name;
  Manifest *manifest; /* Its own lines, and then those that all graphs share. */
  Engine *engine;     /* NULL while it is closed. */
} Graph;

typedef struct {
  const Manifest *manifest;
  size_t count;
  Graph *each;
} Graphs;

/* Returns the manifest's graphs, without opening them. */
Graphs graphs_described(const Manifest *manifest);
/* With a `profile` path, the first graph leaves its operators' times there when it is closed. */
void graphs_open(const Graphs *graphs, const char *profile);
void graphs_close(const Graphs *graphs);
void graphs_free(Graphs *graphs);

const Graph *graph_named(const Graphs *graphs, const char *name);

#endif
