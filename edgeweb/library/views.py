from django.http import HttpResponse

from edgeweb.library import sample
from edgeweb.teams.access import MemberRequest, member_page


@member_page
def sample_model(request: MemberRequest) -> HttpResponse:
    """The deploy page fetches this and uploads it like any other file."""
    return HttpResponse(sample.onnx_bytes(), content_type="application/octet-stream")
