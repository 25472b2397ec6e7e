"""Signing in, and a person's own password, tokens and choice of team."""

import time
from typing import Any

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from edgeweb.teams import accounts, record, throttle
from edgeweb.teams.access import MemberRequest, personal_page
from edgeweb.teams.forms import NameForm
from edgeweb.web import links

# A link is how someone who has forgotten their password gets back in, so for a while it stands in for the old one.
RESET_SECONDS = 15 * 60
_LINK_USED_AT = "link_used_at"


class SignIn(LoginView):
    template_name = "account/sign_in.html"

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        who = request.POST.get("username", ""), request.META.get("REMOTE_ADDR", "")
        if not throttle.admit(*who):
            context = self.get_context_data(form=self.get_form_class()(request), is_throttled=True)
            return self.render_to_response(context, status=429)
        response = super().post(request, *args, **kwargs)
        # Being signed in proves nothing, since it may be as someone else.
        if response.status_code == 302:
            throttle.forgive(*who)
        return response


@never_cache
@require_GET
def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    if user := accounts.redeem_sign_in_link(secret):
        login(request, user)
        request.session[_LINK_USED_AT] = time.time()
    if request.user.is_authenticated:
        return redirect("deploy")
    return render(request, "account/spent_link.html", status=410)


@personal_page
def password(request: MemberRequest) -> HttpResponse:
    user = request.auth.user
    just_linked = time.time() - request.session.get(_LINK_USED_AT, 0) < RESET_SECONDS
    form_class = PasswordChangeForm if user.has_usable_password() and not just_linked else SetPasswordForm
    form = form_class(user, request.POST or None, label_suffix="")
    if not form.is_valid():
        return render(request, "account/password.html", {"form": form})
    request.user = form.save()
    accounts.void_sign_in_links(user)
    request.session.pop(_LINK_USED_AT, None)
    update_session_auth_hash(request, user)
    record.note(request.auth, "set their password")
    messages.success(request, f"Your password is saved. Sign in with it as {user.username}.")
    return redirect("deploy")


@personal_page
@never_cache
def tokens(request: MemberRequest) -> HttpResponse:
    form, secret = NameForm(request.POST or None), ""
    if form.is_valid():
        secret = accounts.issue_token(request.auth, form.cleaned_data["name"])
        record.note(request.auth, f"made the token {form.cleaned_data['name']}")
        form = NameForm()
    context = {"form": form, "secret": secret, "tokens": request.auth.tokens.order_by("-id")}
    return render(request, "account/tokens.html", context | {"url": links.for_others(request)})


@personal_page
@require_POST
def revoke_token(request: MemberRequest, token_id: int) -> HttpResponse:
    token = get_object_or_404(request.auth.tokens, id=token_id)
    token.delete()
    accounts.void_sign_in_links(request.auth.user)  # Whoever had the token may have fetched one.
    record.note(request.auth, f"revoked the token {token.name}")
    messages.success(request, f"The token {token.name} no longer works.")
    return redirect("tokens")
