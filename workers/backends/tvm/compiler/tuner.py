"""Builds a batch of trials for the runner to time, or the model with the best that the records know.

A batch is a model of its own, without weights, that calls each trial once. The runner's profile then times them.
"""

import heapq
from typing import Any

import tvm
import tvm_ffi
from tvm import relax

from workers.backends.tvm.compiler.generator import Generator, kernels_of
from workers.exchange.tuning import Knobs, Trial, Tuned, TuneRequest


def tune(generator: Generator, request: TuneRequest) -> Tuned:
    module = tvm.ir.load_json(request.kernels.read_text())
    kernels = kernels_of(module)
    if request.trials:
        trials = _next_trials(generator, kernels, request)
        module = _batch(module, trials)
    else:
        keys = {name: generator.key_of(function) for name, function in kernels.items()}
        tuned = request.records.best()
        offered = {key: generator.schedule.candidates(kernels[name]) for name, key in keys.items() if key in tuned}
        best = request.records.among(offered).best()
        trials = {
            name: Trial(kernel=key, name=name, knobs=best[key].knobs) for name, key in keys.items() if key in best
        }
    if not trials:
        return Tuned(main="none")
    scheduled = generator.scheduled(module, {name: trial.knobs for name, trial in trials.items()})
    return Tuned(**dict(generator.write(generator.compiled(scheduled))), trials=trials)


def _next_trials(generator: Generator, kernels: dict[str, Any], request: TuneRequest) -> dict[str, Trial]:
    """Chooses the next batch. Each trial goes to the kernel that has had the fewest for its share of the time."""
    queue: list[tuple[float, str, int]] = []
    untried: dict[str, list[Knobs]] = {}
    keys = {name: generator.key_of(function) for name, function in kernels.items()}
    for name, function in kernels.items():
        tried = [record.knobs for record in request.records.records if record.kernel == keys[name]]
        untried[name] = [knobs for knobs in generator.schedule.candidates(function) if knobs not in tried]
        if untried[name] and request.milliseconds.get(name):
            heapq.heappush(queue, ((len(tried) + 1) / request.milliseconds[name], name, len(tried) + 1))
    chosen: list[Trial] = []
    while queue and len(chosen) < request.trials:
        _, name, count = heapq.heappop(queue)
        knobs, schedule = untried[name].pop(0), generator.schedule
        # The default is one of the candidates, and only noise could make it beat itself.
        if not tvm_ffi.structural_equal(schedule.apply(kernels[name], knobs), schedule.apply(kernels[name], {})):
            chosen.append(Trial(kernel=keys[name], name=name, knobs=knobs))
        if untried[name]:
            heapq.heappush(queue, ((count + 1) / request.milliseconds[name], name, count + 1))
    defaults = [Trial(kernel=keys[name], name=name, knobs={}) for name in dict.fromkeys(each.name for each in chosen)]
    return {
        f"trial_{number}": trial for number, trial in enumerate(sorted([*defaults, *chosen], key=lambda it: it.name))
    }


def _batch(module: Any, trials: dict[str, Trial]) -> Any:
    bindings = [binding.value for block in module["main"].body.blocks for binding in block.bindings]
    calls = {
        call.args[0].name_hint: call
        for call in bindings
        if getattr(getattr(call, "op", None), "name", "") == "relax.call_tir"
    }
    builder = relax.BlockBuilder()
    with builder.function("main", []):
        results = []
        for name, trial in trials.items():
            call, function = calls[trial.name], module[trial.name]
            zeros = [builder.emit(relax.op.zeros(each.ty.shape, each.ty.dtype)) for each in call.args[1].fields]
            # The builder would merge functions that are equal.
            kernel = builder.add_func(function.with_attr("trial", name), name)
            results.append(builder.emit(relax.call_tir(kernel, zeros, call.ty)))
        builder.emit_func_output(relax.Tuple(results))
    return relax.transform.LegalizeOps()(builder.finalize())
