"""Who is in a team: invitations, roles and leaving."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from edgeweb.common.findings import problem
from edgeweb.teams import addresses, record
from edgeweb.teams.models import ApiToken, Invitation, Member, Removal, Team
from edgeweb.web.secrets import digest_of, new_secret

INVITATION_LIFETIME = timedelta(days=7)


def invite(admin: Member, name: str, role: str, made_with: ApiToken | None = None) -> str:
    """Creates an invitation, and returns the path of its link."""
    secret = new_secret("join")
    expiry = timezone.now() + INVITATION_LIFETIME
    admin.team.invitations.create(
        name=name, role=role, made_by=admin, made_with=made_with, digest=digest_of(secret), expires_at=expiry
    )
    record.note(admin, f"invited {name} as {role}")
    return addresses.without_team("join", secret)


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now()).select_related("team").order_by("id")


def invitation_with(secret: str) -> Invitation | None:
    return open_invitations().filter(digest=digest_of(secret)).first()


@transaction.atomic
def accept(invitation: Invitation, user: User) -> Member | None:
    """Uses up an invitation, and adds the user, who is saved if new. Returns None if it was already used."""
    if not open_invitations().filter(id=invitation.id).delete()[0]:
        return None
    if user.pk is None:
        user.save()
    member, _ = invitation.team.members.get_or_create(user=user, defaults={"role": invitation.role})
    if is_promotion(member, invitation.role):
        set_role(member, invitation.role)
    record.note(member, f"joined as {member.role}, by the invitation for {invitation.name}")
    return member


@transaction.atomic
def change_role(admin: Member, member: Member, role: str) -> None:
    set_role(member, role)
    record.note(admin, f"made {member.user.username} {with_article(role)}")


def is_promotion(member: Member, role: str) -> bool:
    return Member.Role.values.index(role) > Member.Role.values.index(member.role)


def with_article(role: str) -> str:
    return f"{'an' if role == Member.Role.ADMIN else 'a'} {role}"


def set_role(member: Member, role: str) -> None:
    if role != Member.Role.ADMIN:
        _require_another_admin(member)
        member.invitations.all().delete()
        member.reset_links.all().delete()
    member.role = role
    member.save(update_fields=["role"])


def set_administrator(user: User, is_administrator: bool) -> None:
    if not (is_administrator or User.objects.filter(is_superuser=True).exclude(id=user.id).exists()):
        fix = "First run `edgeweb manage add_member NAME TEAM --operator` for someone else."
        raise problem("last-operator", "request", f"{user.username} is this server's only administrator.", fix)
    user.is_superuser = is_administrator
    user.save(update_fields=["is_superuser"])


@transaction.atomic
def remove(admin: Member, member: Member) -> None:
    """Removes a member and their tokens for this team. Their jobs stay."""
    _require_another_admin(member)
    if is_administrators_only_team(member):
        cause = f"{member.user.username} is an administrator of this server, and needs a team to sign in to."
        fix = f"First run `edgeweb manage add_member {member.user.username} {member.team} --no-operator` on the server."
        raise problem("operator-needs-team", "request", cause, fix)
    record.note(admin, f"removed {member.user.username}")
    Removal.objects.get_or_create(team=member.team, user=member.user)
    member.delete()


def is_administrators_only_team(member: Member) -> bool:
    return member.is_administrator and member.user.memberships.count() == 1


def removal_notice(user_id: int | None, team_id: int | None = None) -> str:
    """Returns a message for someone who was removed from that team, or any, and has not rejoined. Otherwise ""."""
    removals = Removal.objects.filter(user=user_id).exclude(team__members__user=user_id)
    removal = (removals if team_id is None else removals.filter(team=team_id)).order_by("id").last()
    return f"You were removed from the team {removal.team}. One of its admins can invite you again." if removal else ""


def _require_another_admin(member: Member) -> None:
    # Writing the team's row makes two admins who demote each other take turns.
    Team.objects.filter(id=member.team_id).update(name=F("name"))
    admins = member.team.members.filter(role=Member.Role.ADMIN)
    if list(admins.values_list("id", flat=True)) == [member.id]:
        cause = f"{member.user.username} is the team's only admin."
        raise problem("last-admin", "request", cause, "Make someone else an admin first.")
