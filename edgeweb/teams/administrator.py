"""The server's own account, which `edgeweb up` signs in and the commands on its home act as.

It is chosen once. No later change of roles hands its link or its token to another person.
"""

from django.contrib.auth.models import User
from django.db import transaction

from edgeweb.teams import accounts, record
from edgeweb.teams.models import Administrator, ApiToken, Member
from edgeweb.web.secrets import digest_of, new_secret

FIRST_ADMIN, FIRST_TEAM = "admin", "default"
TOKEN_NAME = "edgeweb up"


@transaction.atomic
def account() -> Administrator:
    if known := Administrator.objects.select_related("user", "token").first():
        return known
    operator = User.objects.filter(is_superuser=True).order_by("id").first()
    user = operator or accounts.add_member(FIRST_ADMIN, FIRST_TEAM, Member.Role.ADMIN).user
    return Administrator.objects.create(user=user)


def first_membership(administrator: Administrator) -> Member | None:
    return Member.objects.filter(user=administrator.user, user__is_active=True).order_by("id").first()


@transaction.atomic
def home_token(administrator: Administrator, saved: str) -> str:
    """The secret for the home to keep, which is none while the account is in no team.

    Keeping the saved one lets a command that is following a job carry on across a restart.
    """
    token, found = administrator.token, ApiToken.objects.filter(digest=digest_of(saved)).first()
    if found and found == token:
        return saved
    if found and found.member.user_id != administrator.user_id:
        record.note_for_command(f"revoked the token {found.name} of {found.member.user.username}", found.member.team)
        found.delete()
    if not (member := token.member if token else first_membership(administrator)):
        return ""
    secret = new_secret("ew")
    token = token or ApiToken(member=member, name=TOKEN_NAME)
    token.digest = digest_of(secret)
    token.save()
    Administrator.objects.update(token=token)
    if saved:
        record.note_for_command(f"gave {member.user.username} a new token {TOKEN_NAME}", member.team)
    return secret
