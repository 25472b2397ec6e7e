from collections.abc import Callable

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin
from servestatic.middleware import ServeStaticMiddleware

from edgeweb.common.findings import Findings, Problem, problem

Handler = Callable[[HttpRequest], HttpResponseBase]

_POLICY = "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"


class ContentSecurityPolicy(MiddlewareMixin):
    """Forbids inline code and other hosts on every page, since logs and model names come from uploads."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        response.setdefault("Content-Security-Policy", _POLICY)
        return response


class ApiErrorsAsFindings(MiddlewareMixin):
    """Converts API errors that arise outside any route to findings. Django would answer with an HTML page."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        is_api_error = request.path_info.startswith("/api/") and response.status_code >= 400
        if is_api_error and isinstance(response, HttpResponse) and "json" not in response.get("Content-Type", ""):
            response.content = Findings(findings=_explained(request, response).findings).model_dump_json()
            response["Content-Type"] = "application/json"
            response["Content-Length"] = len(response.content)
        return response


def static_files(get_response: Handler) -> Handler:
    """Middleware that passes only static files' requests to ServeStatic, which would move each to the event loop."""
    serve = async_to_sync(ServeStaticMiddleware(sync_to_async(get_response)))
    return lambda request: (serve if request.path_info.startswith(settings.STATIC_URL) else get_response)(request)


def _explained(request: HttpRequest, response: HttpResponse) -> Problem:
    try:
        request.get_host()
    except DisallowedHost:
        fix = "Ask the administrator to add the name to EDGEWEB_ALLOWED_HOSTS."
        return problem("unknown-host", "setup", "The server does not answer to this host name.", fix)
    see_routes = "/api/v1/openapi.json lists the routes."
    match response.status_code:
        case 404:
            return problem("unknown-route", "request", "The API has no such route.", see_routes)
        case 405:
            allowed = " or ".join(sorted(response["Allow"].split(", ")))
            return problem("wrong-method", "request", f"This route does not take {request.method}.", f"Use {allowed}.")
        case 416:
            return problem("bad-range", "request", "The file has no bytes in that range.", "Ask without a range.")
        case status if status < 500:
            return problem("bad-request", "request", f"{response.reason_phrase}.", see_routes)
    return server_failed()


def server_failed() -> Problem:
    return problem("server-error", "bug", "The server failed.", "Please report this, with the server's log.")
