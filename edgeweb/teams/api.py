from ninja import Router
from pydantic import BaseModel

from edgeweb.teams import accounts, record
from edgeweb.teams.access import MemberRequest, PersonalToken, token_behind

router = Router(tags=["account"])


class Link(BaseModel):
    url: str


@router.post("/sign-in-links", response=Link, auth=PersonalToken())
def create_sign_in_link(request: MemberRequest) -> Link:
    """A link that signs the token's owner in to the pages, once. That session ends when the token is revoked."""
    record.note(request.auth, "fetched a sign-in link with a token")
    path = accounts.issue_sign_in_link(request.auth.user, token=token_behind(request))
    return Link(url=request.build_absolute_uri(path))
