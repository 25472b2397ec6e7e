from django.http import HttpRequest
from django.http.request import split_domain_port

from edgeweb.common import home
from edgeweb.web.public_address import LOOPBACK_HOSTS


def for_others(request: HttpRequest) -> str:
    """The server's address for another machine, even when this request came by loopback."""
    is_local = split_domain_port(request.get_host())[0] in LOOPBACK_HOSTS
    return (is_local and home.public_url()) or request.build_absolute_uri("/").rstrip("/")
