"""Saving a password, and the links with which an admin lets a teammate choose a new one."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from edgeweb.common.findings import problem
from edgeweb.teams import accounts, addresses, record
from edgeweb.teams.models import ApiToken, Member, ResetLink
from edgeweb.web.secrets import digest_of, new_secret

RESET_LINK_LIFETIME = timedelta(hours=24)


@transaction.atomic
def save(user: User, password: str, *, is_reset: bool = False, first_by: ApiToken | None = None) -> None:
    """Sets a password, and ends the person's sessions and unused links.

    If it is the account's first password, `first_by` is the token that opened the session which sets it.
    """
    user.set_password(password)
    user.save(update_fields=["password"])
    accounts.void_sign_in_links(user)
    ResetLink.objects.filter(member__user=user).delete()
    if is_reset:
        ApiToken.objects.filter(member__user=user).update(set_password_at=None)
    elif first_by:
        ApiToken.objects.filter(id=first_by.id).update(set_password_at=timezone.now())


def resettable_by(admin: Member) -> QuerySet[Member]:
    """Returns the members whose passwords this admin may reset.

    Whoever makes a reset link can use it, so the account must give no access that the admin lacks. The admin's own
    account is excluded, or a session could change its password without the old one.
    """
    led = Member.objects.filter(user=admin.user_id, role=Member.Role.ADMIN).values("team")
    elsewhere = Member.objects.exclude(team__in=led).values("user")
    members = Member.objects.filter(team=admin.team_id).exclude(user=admin.user_id).exclude(user__in=elsewhere)
    return members if admin.is_administrator else members.filter(user__is_superuser=False)


@transaction.atomic
def issue_reset_link(admin: Member, member: Member, made_with: ApiToken | None) -> str:
    """Creates a link to reset a member's password, in place of any earlier one, and returns its path."""
    name = member.user.username
    if not resettable_by(admin).contains(member):
        cause = f"You cannot reset the password of {name}: the account is your own, or opens more than your teams."
        fix = "Whoever runs the server can print a link with `edgeweb manage add_member NAME TEAM`."
        raise problem("reset-not-allowed", "request", cause, fix)
    secret, expiry = new_secret("reset"), timezone.now() + RESET_LINK_LIFETIME
    ResetLink.objects.filter(member__user=member.user_id).delete()
    ResetLink.objects.create(
        member=member, made_by=admin, made_with=made_with, digest=digest_of(secret), expires_at=expiry
    )
    record.note(admin, f"made a link to reset the password of {name}")
    return addresses.without_team("reset-password", secret)


def reset_link_with(secret: str) -> ResetLink | None:
    """Returns the link with this secret, if it is still valid.

    Its maker's right is checked again, since the person may have joined another team.
    """
    links = ResetLink.objects.filter(digest=digest_of(secret), expires_at__gt=timezone.now())
    link = links.filter(member__user__is_active=True).select_related("member__user", "made_by__user").first()
    return link if link and resettable_by(link.made_by).contains(link.member) else None


@transaction.atomic
def reset(link: ResetLink, password: str) -> bool:
    """Uses up a reset link and saves the password. Returns False if another request used the link first."""
    if not ResetLink.objects.filter(id=link.id).delete()[0]:
        return False
    save(link.member.user, password, is_reset=True)
    record.note(link.member, f"set their password, by a reset link from {link.made_by.user.username}")
    return True
