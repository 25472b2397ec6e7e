"""Who is asking. Pages and API routes get a Member, and find everything else through that member's team."""

import functools
from collections.abc import Callable
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect
from ninja.security import HttpBearer, SessionAuth

from edgeweb.teams.accounts import member_with_token
from edgeweb.teams.models import Member


class MemberRequest(HttpRequest):
    auth: Member


def signed_in_member(request: HttpRequest) -> Member | None:
    if not request.user.is_authenticated:
        return None
    return Member.objects.select_related("team", "user").filter(user=request.user).order_by("id").first()


def member_page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Sends strangers to sign in, and gives the view `request.auth` as an API route has it."""

    @functools.wraps(view)
    def guarded(request: MemberRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if member := signed_in_member(request):
            request.auth = member
            return view(request, *args, **kwargs)
        if request.user.is_authenticated:
            raise PermissionDenied("You are in no team.")
        if request.headers.get("HX-Request"):
            # htmx would follow an ordinary redirect and paste the sign-in page into this one.
            return HttpResponseClientRedirect(reverse("sign-in"))
        return redirect_to_login(request.get_full_path())

    return guarded


class Token(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Member | None:
        return member_with_token(token)


class Session(SessionAuth):
    def __call__(self, request: HttpRequest) -> Any:
        # Without a session there is nothing to forge, and the right answer is 401, not a CSRF failure.
        return super().__call__(request) if request.user.is_authenticated else None

    def authenticate(self, request: HttpRequest, key: str | None) -> Member | None:
        return signed_in_member(request)
