"""A team's people, its settings and its record."""

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.db import IntegrityError
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from edgeweb.core.units import plural
from edgeweb.teams import addresses, membership, record
from edgeweb.teams.access import MemberRequest, admin_page, member_page, operator_page
from edgeweb.teams.forms import InvitationForm, NameForm, RetentionForm, RoleForm
from edgeweb.teams.models import Event, Member, Team
from edgeweb.web import links
from edgeweb.web.messages import reported

_EVENTS_A_PAGE = 50


@member_page
def page(request: MemberRequest) -> HttpResponse:
    return _render(request)


@admin_page
@require_POST
@never_cache
def invite(request: MemberRequest) -> HttpResponse:
    form = InvitationForm(request.POST)
    if not form.is_valid():
        return _render(request, invitation=form)
    return _render(request, link=links.for_others(request) + membership.invite(request.auth, **form.cleaned_data))


@admin_page
@require_POST
def withdraw_invitation(request: MemberRequest, invitation_id: int) -> HttpResponse:
    invitation = get_object_or_404(request.auth.team.invitations, id=invitation_id)
    invitation.delete()
    record.note(request.auth, f"withdrew the invitation for {invitation.name}")
    return redirect("team")


@admin_page
@require_POST
def change_role(request: MemberRequest, member_id: int) -> HttpResponse:
    member, form = get_object_or_404(request.auth.team.members, id=member_id), RoleForm(request.POST)
    if form.is_valid():
        with reported(request, f"The role of {member.user.username} is now {form.cleaned_data['role']}."):
            membership.change_role(request.auth, member, form.cleaned_data["role"])
    return redirect("team")


@admin_page
@require_POST
def remove_member(request: MemberRequest, member_id: int) -> HttpResponse:
    member = get_object_or_404(request.auth.team.members, id=member_id)
    with reported(request, f"{member.user.username} is no longer in {member.team}."):
        membership.remove(request.auth, member)
    return redirect("team")


@admin_page
@require_POST
def set_retention(request: MemberRequest) -> HttpResponse:
    form = RetentionForm(request.POST)
    if not form.is_valid():
        return _render(request, retention=form)
    days = form.cleaned_data["keep_days"]
    Team.objects.filter(id=request.auth.team_id).update(keep_days=days)
    span = f"for {plural(days, 'day')}" if days else "for good"
    record.note(request.auth, f"chose to keep jobs {span}")
    messages.success(request, f"Finished jobs are kept {span}.")
    return redirect("team")


@operator_page
@require_POST
def add_team(request: MemberRequest) -> HttpResponse:
    form = NameForm(request.POST)
    if form.is_valid():
        team, is_new = Team.objects.get_or_create(name=form.cleaned_data["name"])
        if is_new:
            team.members.create(user=request.auth.user, role=Member.Role.ADMIN)
            addresses.enter(team.id)
            record.note_for_server(request.auth, f"added the team {team}")
        else:
            messages.error(request, f"There is a team {team} already.")
    return redirect("team")


@admin_page
def events(request: MemberRequest) -> HttpResponse:
    whose = Q(team=request.auth.team) | (Q(team=None) if request.auth.is_operator else Q())
    shown = Paginator(Event.objects.filter(whose).order_by("-id"), _EVENTS_A_PAGE).get_page(request.GET.get("page"))
    return render(request, "team/record.html", {"events": shown})


@never_cache
def join(request: HttpRequest, secret: str) -> HttpResponse:
    """Only a POST uses the link up, since chat programs fetch the links that pass through them."""
    invitation = membership.invitation_with(secret)
    known = request.user if isinstance(request.user, User) else None
    form: UserCreationForm[User] | None = None if known else UserCreationForm(request.POST or None, label_suffix="")
    if invitation and request.method == "POST" and (known or (form and form.is_valid())):
        user = form.save(commit=False) if form else known
        assert user
        try:
            member = membership.accept(invitation, user)
        except IntegrityError:  # The name was taken a moment ago.
            return redirect(request.path)
        if member:
            login(request, user)
            addresses.enter(member.team_id)
            return redirect("deploy" if member.may_change else "history")
        invitation = None
    return render(
        request, "team/join.html", {"invitation": invitation, "form": form}, status=200 if invitation else 410
    )


def _render(request: MemberRequest, **given: object) -> HttpResponse:
    team = request.auth.team
    context = {
        "members": team.members.select_related("user").order_by("user__username"),
        "roles": Member.Role.choices,
        "invitations": membership.open_invitations().filter(team=team),
        "invitation": InvitationForm(),
        "retention": RetentionForm(initial={"keep_days": team.keep_days}),
    }
    return render(request, "team/page.html", context | given)
