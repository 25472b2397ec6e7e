/* What a workload implements to get a runner. The core opens the manifest's graphs, and the driver runs them. */
#ifndef EDGEWEB_DRIVER_H
#define EDGEWEB_DRIVER_H

#include <stdio.h>

#include "graphs.h"

/* Runs the workload, writes its outputs to out/ and measures it. It adds `first_run_ms` and `samples_ms` to the JSON
 * object that `report` is in the middle of, which timing_measure does, and may add numbers of its own with
 * report_number. */
void driver_run(const Graphs *graphs, FILE *report);

/* Makes the few runs whose operators are timed, on graphs that were opened again for that. */
void driver_profile(const Graphs *graphs);

/* Frees what the driver kept. The graphs are closed by then. */
void driver_finish(void);

#endif
