"""Setting how long a team keeps its jobs. A shorter time has to be confirmed."""

from datetime import timedelta

from django.contrib import messages
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from edgeweb.common.units import plural
from edgeweb.jobs import deletion
from edgeweb.teams import record
from edgeweb.teams.access import MemberRequest, admin_page
from edgeweb.teams.forms import RetentionForm
from edgeweb.teams.models import Team
from edgeweb.teams.views.team import render_page

# The next clean-up may be this far off, and takes what has expired by then.
_UNTIL_CLEAN_UP = timedelta(hours=1)


@admin_page
@never_cache
def question(request: MemberRequest) -> HttpResponse:
    """Returns the confirmation to show before saving, which is empty unless the retention gets shorter."""
    form, team = RetentionForm(request.GET), request.auth.team
    days = form.cleaned_data["keep_days"] if form.is_valid() else None
    return JsonResponse({"question": _question(team, days) if days and _is_shorter(team, days) else ""})


@admin_page
@require_POST
def save(request: MemberRequest) -> HttpResponse:
    form, team = RetentionForm(request.POST), request.auth.team
    if not form.is_valid():
        return render_page(request, retention=form)
    days = form.cleaned_data["keep_days"]
    if days and _is_shorter(team, days) and "confirmed" not in request.POST and _count_expired(team, days):
        return render_page(request, retention=form, retention_question=_question(team, days))
    Team.objects.filter(id=team.id).update(keep_days=days)
    span = f"for {plural(days, 'day')}" if days else "for good"
    record.note(request.auth, f"chose to keep jobs {span}")
    messages.success(request, f"Finished jobs of {team} are kept {span}.")
    return redirect("team")


def _is_shorter(team: Team, days: int) -> bool:
    return team.keep_days is None or days < team.keep_days


def _count_expired(team: Team, days: int) -> int:
    return deletion.expired(team, timezone.now() + _UNTIL_CLEAN_UP - timedelta(days=days)).count()


def _question(team: Team, days: int) -> str:
    count = _count_expired(team, days)
    soon = f"That deletes {plural(count, 'job')} of {team} within the hour" if count else "That deletes no job yet"
    return (
        f"Keep the finished jobs of {team} for only {plural(days, 'day')}? "
        f"{soon}. Others go as they reach that age, with their logs and downloads. That cannot be undone."
    )
