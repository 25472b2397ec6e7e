import time

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from edgeweb.teams import accounts
from edgeweb.teams.access import MemberRequest, member_page

# A link is how someone who has forgotten their password gets back in, so for a while it stands in for the old one.
RESET_SECONDS = 15 * 60
_LINK_USED_AT = "link_used_at"


@never_cache
@require_GET
def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    if user := accounts.redeem_sign_in_link(secret):
        login(request, user)
        request.session[_LINK_USED_AT] = time.time()
    if request.user.is_authenticated:
        return redirect("deploy")
    return render(request, "account/spent_link.html", status=410)


@member_page
def password(request: MemberRequest) -> HttpResponse:
    user = request.auth.user
    just_linked = time.time() - request.session.get(_LINK_USED_AT, 0) < RESET_SECONDS
    form_class = PasswordChangeForm if user.has_usable_password() and not just_linked else SetPasswordForm
    form = form_class(user, request.POST or None)
    if not form.is_valid():
        return render(request, "account/password.html", {"form": form})
    request.user = form.save()
    request.session.pop(_LINK_USED_AT, None)
    update_session_auth_hash(request, user)
    messages.success(request, f"Your password is saved. Sign in with it as {user.username}.")
    return redirect("deploy")
