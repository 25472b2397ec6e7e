from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from edgeweb.teams import accounts


def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    if user := accounts.redeem_sign_in_link(secret):
        login(request, user)
    return redirect("deploy")
