"""Runs a recovery as a series of ordinary jobs. Its state is in the database, so it outlasts a restart."""

import logging
from datetime import timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from edgeweb.common.findings import Problem, problem
from edgeweb.common.units import format_span, plural
from edgeweb.fleet import registry
from edgeweb.jobs import lifecycle
from edgeweb.jobs.models import Job, RecoverySearch
from edgeweb.jobs.recovery import strategy
from edgeweb.jobs.submitting.layers import same_place
from edgeweb.jobs.submitting.submit import submit
from edgeweb.protocol import output_errors
from edgeweb.protocol.deployments import Half
from edgeweb.protocol.recovery import Recovery, Settings, Trial
from edgeweb.teams.models import Member

logger = logging.getLogger(__name__)


def refusal(job: Job) -> Problem | None:
    loss = job.result.quantization if job.result else None
    if job.is_active:
        cause, fix = f"Job {job.id} has not ended.", "Wait for it."
    elif job.result and job.result.generation:
        cause = f"Job {job.id} generated text. Its runtime has one recipe for each precision, and nothing to search."
        fix = "`edgeweb sweep` tries every runtime and precision, and ranks those that pass."
    elif not (loss and job.result) or loss.precision == "fp16":
        cause = f"Job {job.id} measured no loss from quantizing, so there is nothing to recover."
        fix = "Recover a job whose --precision has integers. For fp16, trace its layers with `edgeweb layers ID`."
    elif job.result.generated_inputs:
        cause = f"Job {job.id} ran on generated inputs, on which no quantized model can pass."
        fix = "Deploy it with real samples in --inputs, and recover that job."
    elif not job.target.runs_on:
        cause, fix = (
            f"Job {job.id} only built the model.",
            "Deploy it to a device or a simulator, and recover that job.",
        )
    elif job.request.half:
        cause, fix = f"Job {job.id} used only half of its inputs.", "Recover the job that used all of them."
    else:
        return None
    return problem("cannot-recover", "request", cause, fix)


def is_worth_offering(job: Job) -> bool:
    return any(finding["id"] == "quantization-loss" for finding in job.findings) and not refusal(job)


def shown_with(job: Job) -> Recovery | None:
    """Returns the last search that began with this job, or that ended with it."""
    if not (job.result and job.result.quantization) and job.derivation != Job.Derivation.RECOVERY:
        return None
    search = RecoverySearch.objects.filter(Q(origin=job) | Q(job=job, is_running=False)).order_by("-id").first()
    return search.recovery if search else None


@transaction.atomic
def start(member: Member, job: Job, seconds: float) -> RecoverySearch:
    """Starts a search, or returns the one that is running for this job."""
    if found := refusal(job):
        raise found
    # Writing the job's row makes two who start at once take turns.
    Job.objects.filter(id=job.id).update(revision=F("revision"))
    if running := job.searches.filter(is_running=True).first():
        return running
    deadline = timezone.now() + timedelta(seconds=seconds)
    search = RecoverySearch(origin=job, member=member, seconds=seconds, deadline=deadline)
    recovery = Recovery(origin=job.id, status="searching", trials=[])
    _try(
        search,
        recovery,
        Settings(**job.request.model_dump(include=set(Settings.model_fields)) | {"precision": job.precision}),
    )
    search.keep(recovery)
    return search


def advance_all() -> None:
    """Takes each search a step further, if its trial has ended or its time is up."""
    for search in RecoverySearch.objects.filter(is_running=True).select_related("job"):
        try:
            if search.job and search.job.is_active:
                if timezone.now() > search.deadline and not search.job.cancel_requested:
                    lifecycle.cancel(search.job)
                continue
            with transaction.atomic():
                # A scheduler that has lost its lease may come here after the next one.
                if RecoverySearch.objects.filter(id=search.id, is_running=True, job=search.job).update(is_running=True):
                    _advance(search)
        except Exception:
            logger.exception("The recovery of job %s failed, and will be tried again", search.origin_id)


def _advance(search: RecoverySearch) -> None:
    recovery, last, is_late = search.recovery, search.job, timezone.now() > search.deadline
    search.job = None
    if last and last.status != Job.Status.CANCELLED:
        recovery.trials[-1] = _outcome(last, recovery.trials[-1].settings)
    try:
        if recovery.trials[-1].verdict is None and not is_late:
            recovery.status, recovery.why = "cancelled", f"Its job {recovery.trials[-1].job} was cancelled or deleted."
        elif not (is_late or _could_not_begin(recovery)) and (
            settings := strategy.next_settings(recovery.trials, _abilities(search))
        ):
            _try(search, recovery, settings)
        else:
            _conclude(search, recovery, is_late=is_late)
    except Problem as obstacle:
        recovery.status, recovery.why = "cancelled", f"Its next job was refused. {obstacle.findings[0].cause}"
    search.keep(recovery)


def _could_not_begin(recovery: Recovery) -> bool:
    """Whether the first trial ended before its outputs were compared, as when the samples cannot be halved."""
    return not recovery.trials[0].is_compared


def _try(search: RecoverySearch, recovery: Recovery, settings: Settings) -> None:
    search.job = _submit(search, settings, "first", Job.Derivation.TRIAL)
    recovery.trials.append(Trial(job=search.job.id, settings=settings))


def _conclude(search: RecoverySearch, recovery: Recovery, *, is_late: bool) -> None:
    tried = plural(sum(trial.verdict is not None for trial in recovery.trials), "trial")
    timed_out = f", when the {format_span(search.seconds)} that it may take were over" if is_late else ""
    if chosen := strategy.choice(recovery.trials):
        search.job = _submit(search, chosen.settings, "second", Job.Derivation.RECOVERY)
        recovery.status, recovery.chosen, recovery.job = "chosen", chosen.job, search.job.id
        recovery.why = f"After {tried}{timed_out}, the fastest settings that pass are {chosen.settings}."
    elif _could_not_begin(recovery) and not is_late:
        recovery.status, recovery.why = "exhausted", f"The search could not begin. {recovery.trials[0].why}"
    else:
        recovery.status, recovery.why = "exhausted", f"Nothing passes after {tried}{timed_out}."


def _submit(search: RecoverySearch, settings: Settings, half: Half, derivation: str) -> Job:
    if search.member is None or search.member.role == Member.Role.VIEWER:
        raise problem(
            "access-ended", "request", "The person who started it may no longer start jobs.", "Start it again."
        )
    origin = search.origin
    changes = settings.model_dump(mode="json") | same_place(origin) | {"half": half, "trace_layers": False}
    # A baseline ran on all the samples, and perhaps at another precision.
    changes |= {"max_regression_percent": None, "max_drop": []}
    return submit(search.member, origin.request.model_copy(update=changes), origin, derivation)


def _abilities(search: RecoverySearch) -> strategy.Abilities:
    if (backend := registry.backends().get(search.origin.backend)) is None:
        return strategy.Abilities((), (), equalizes=False)
    precisions = backend.precisions_on(search.origin.soc)
    has_floats = bool({"fp32", "fp16"} & set(precisions))
    return strategy.Abilities(precisions, backend.keeps_float_at if has_floats else (), backend.equalizes)


def _outcome(job: Job, settings: Settings) -> Trial:
    result = job.result
    assert result
    outputs = output_errors.outputs_of(result)
    return Trial(
        job=job.id,
        settings=settings,
        verdict=result.verdict,
        why=result.why,
        is_compared=bool(outputs),
        snr_db=output_errors.least_snr(outputs),
        is_exact=output_errors.largest_among(outputs) == 0,
        score=f"{result.score.label} {result.score.text}" if result.score else "",
        p50_ms=job.median_ms if job.has_hardware_time else None,
        noisiest_layers=result.quantization.noisiest_layers if result.quantization else [],
    )
