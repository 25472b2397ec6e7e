"""Who is asking. Pages and API routes get a Member, and find everything else through that member's team."""

import functools
from collections.abc import Callable
from typing import Any, cast

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from ninja.security import HttpBearer, SessionAuth

from edgeweb.teams import accounts, addresses, membership, refusals, sessions
from edgeweb.teams.models import ApiToken, Member

View = Callable[..., HttpResponseBase]

_LAST_TEAM = "team"
_OTHER_TEAM = "You are not in the team that this address belongs to."
_ONLY_ADMINISTRATORS = "Only the server's administrator manages workers and adds teams. A team's admin cannot."
_READING = ("GET", "HEAD", "OPTIONS")
_VIEWER_REFUSAL = (
    "A viewer can look and download, and cannot change anything. An admin of the team can make you a member."
)


class MemberRequest(HttpRequest):
    auth: Member
    token: ApiToken | None  # Only a request with a bearer has this attribute.


def token_behind(request: HttpRequest) -> ApiToken | None:
    """Returns the API token that the request carries, or the one that opened its session."""
    return getattr(request, "token", None) or sessions.token_of(request.session)


def signed_in_member(request: HttpRequest) -> Member | None:
    """Returns the user's membership of the team in the URL, or else of the team that owns what the URL names.

    Only a request that reads may fall back on the team last used, since another tab may have changed that.
    """
    if not request.user.is_authenticated:
        return None
    members = Member.objects.select_related("team", "user").filter(user=request.user).order_by("id")
    if (named := addresses.named_team(request)) is not None:
        if member := members.filter(team_id=named).first():
            return member
        raise PermissionDenied(membership.removal_notice(request.user.pk, named) or _OTHER_TEAM)
    if len(members) < 2:
        return members.first()
    for owners in addresses.owners(request):
        if member := members.filter(owners).first():
            return member
    if request.method not in _READING:
        raise PermissionDenied("You are in several teams, and this page names none of them. Reload it and try again.")
    return next((member for member in members if member.team_id == request.session.get(_LAST_TEAM)), members[0])


def _remember_team(request: MemberRequest) -> None:
    # A page that refreshes itself in another tab is not being used.
    if request.session.get(_LAST_TEAM) != request.auth.team_id and not request.headers.get("HX-Request"):
        request.session[_LAST_TEAM] = request.auth.team_id


def personal_page(view: View) -> View:
    """Decorates a view that changes nothing of the team's, so that viewers may post to it too."""
    return _guarded(view, lambda request: "")


def member_page(view: View) -> View:
    return _guarded(view, lambda request: "" if _may(request.auth, request) else _VIEWER_REFUSAL)


def admin_page(view: View) -> View:
    return _guarded(view, lambda request: "" if request.auth.is_admin else "Only an admin of the team can, so ask one.")


def administrator_page(view: View) -> View:
    return _guarded(view, lambda request: "" if request.auth.is_administrator else _ONLY_ADMINISTRATORS)


def _guarded(view: View, objection: Callable[[MemberRequest], str]) -> View:
    """Sends strangers to sign in, and gives the view `request.auth` as an API route has it."""

    @functools.wraps(view)
    def guarded(request: MemberRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not request.user.is_authenticated:
            return refusals.to_sign_in(request)
        try:
            _admit(request, objection)
        except PermissionDenied as refusal:
            return refusals.forbid(request, refusal)
        return view(request, *args, **kwargs)

    return guarded


def _admit(request: MemberRequest, objection: Callable[[MemberRequest], str]) -> None:
    if not (member := signed_in_member(request)):
        raise PermissionDenied(f"You are in no team. {membership.removal_notice(request.user.pk)}".strip())
    request.auth = member
    addresses.enter(member.team_id)
    _remember_team(request)
    if reason := objection(request):
        raise PermissionDenied(reason)


def _may(member: Member, request: HttpRequest) -> bool:
    return member.may_change or request.method in _READING


def _allowed(member: Member | None, request: HttpRequest) -> Member | None:
    if member and not _may(member, request):
        raise PermissionDenied(_VIEWER_REFUSAL)
    return member


def _token_holder(request: HttpRequest, token: str) -> Member | None:
    if not (found := accounts.token_with(token)):
        return None
    if addresses.named_team(request) not in (None, found.member.team_id):
        raise PermissionDenied("The token is for another team than this address.")
    cast(MemberRequest, request).token = found
    return found.member


class Token(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Member | None:
        return _allowed(_token_holder(request, token), request)


class PersonalToken(HttpBearer):
    """Authenticates a route that changes nothing of the team's, so that viewers may post to it too."""

    def authenticate(self, request: HttpRequest, token: str) -> Member | None:
        return _token_holder(request, token)


class Session(SessionAuth):
    def __call__(self, request: HttpRequest) -> Any:
        # Without a session there is nothing to forge, and the right answer is 401, not a CSRF failure.
        return super().__call__(request) if request.user.is_authenticated else None

    def authenticate(self, request: HttpRequest, key: str | None) -> Member | None:
        return _allowed(signed_in_member(request), request)
