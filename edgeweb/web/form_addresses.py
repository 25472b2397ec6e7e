"""Handles a GET of a URL that takes only POST.

That happens when a form's URL stays in the address bar, or when a sign-in leads back to it.
"""

from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.urls import is_valid_path

from edgeweb.web.middleware import Handler


def redirect_get_to_page(get_response: Handler) -> Handler:
    """Middleware that redirects such a GET to the nearest page above it: from `/jobs/3/cancel` to `/jobs/3`."""

    def lead(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if response.status_code != 405 or request.method != "GET" or request.path_info.startswith("/api/"):
            return response
        prefix, page = request.path.removesuffix(request.path_info), request.path_info.rpartition("/")[0]
        while page and not is_valid_path(page):
            page = page.rpartition("/")[0]
        return HttpResponseRedirect(prefix + (page or "/"), status=303, headers={"Allow": response["Allow"]})

    return lead
