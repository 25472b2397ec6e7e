"""People's claims on a device.

A hold keeps all jobs off it, and lapses unless it is renewed. A reservation keeps it for one person's jobs.
"""

from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from edgeweb.common.findings import Problem, problem
from edgeweb.fleet.models import Device
from edgeweb.teams.models import ApiToken, Member, Team

# `edgeweb rpc` learns at its next renewal, a second later, that it must stop. No job may have the device before that.
_TIME_TO_LET_GO = timedelta(seconds=2)


def take(device: Device, hold: UUID, member: Member, token: ApiToken | None) -> None:
    """Takes or renews a hold on a device. A job that is running there keeps the device until it ends."""
    until = timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)
    available = Device.objects.filter(_is_free_for(member.user_id) | Q(hold=hold), id=device.id)
    holder = {"held_by": member.user.username, "held_for": member.team, "held_with": token}
    if not available.update(hold=hold, held_until=until, **holder):
        raise _taken(device, member, "device-held", "Wait until it is free, or use another device.")


def release(devices: QuerySet[Device], hold: UUID) -> None:
    Device.objects.filter(id__in=devices.values("id"), hold=hold).update(hold=None, held_by="", held_until=None)


def reserve(device: Device, member: Member, span: timedelta) -> None:
    """Makes or extends the member's reservation. A job that is running there keeps the device until it ends."""
    available = Device.objects.filter(_is_unreserved_for(member.user_id), id=device.id)
    if not available.update(reserved_by=member, reserved_until=timezone.now() + span):
        raise _taken(device, member, "device-reserved", "Wait until that ends, or use another device.")


def end_reservation(device: Device, member: Member) -> None:
    """Ends the member's own reservation. An admin may also end a teammate's."""
    whose = Q(reserved_by__user=member.user) | (Q(reserved_by__team=member.team) if member.is_admin else Q())
    if not Device.objects.filter(whose, id=device.id).update(reserved_by=None, reserved_until=None):
        cause = f"{device} is not reserved by you."
        raise problem("not-your-reservation", "request", cause, "Ask whoever has reserved it, or their admin.")


def end_claims(instance: Member, **_: object) -> None:
    """Ends the holds and reservations of a member who can no longer use or release them."""
    devices = Device.with_retired
    devices.filter(reserved_by=instance).update(reserved_by=None, reserved_until=None)
    _cut_short(devices.filter(held_by=instance.user.username, held_for=instance.team_id))


def end_claims_of_viewer(instance: Member, **_: object) -> None:
    if not instance.may_change:
        end_claims(instance)


def end_holds_of_token(instance: ApiToken, **_: object) -> None:
    _cut_short(Device.with_retired.filter(held_with=instance))


def end_claims_of_team(device: Device, team: Team) -> None:
    row = Device.with_retired.filter(id=device.id)
    row.filter(reserved_by__team=team).update(reserved_by=None, reserved_until=None)
    _cut_short(row.filter(held_for=team))


def lock_if_free(device: Device, user_id: int | None) -> bool:
    """Returns whether this person's job may use the device, and locks its row until the transaction ends."""
    usable = Device.objects.filter(_is_free_for(user_id), id=device.id, in_maintenance=False)
    return bool(usable.update(hold=F("hold")))


def _cut_short(devices: QuerySet[Device]) -> None:
    soon = timezone.now() + _TIME_TO_LET_GO
    devices.filter(held_until__gt=soon).update(held_until=soon)


def _is_free_for(user_id: int | None) -> Q:
    return (Q(held_until=None) | Q(held_until__lte=timezone.now())) & _is_unreserved_for(user_id)


def _is_unreserved_for(user_id: int | None) -> Q:
    # No join: PostgreSQL would then not look at the row again after waiting for its lock.
    own = Q(reserved_by__in=Member.objects.filter(user_id=user_id).values("id")) if user_id else Q()
    return Q(reserved_by=None) | Q(reserved_until__lte=timezone.now()) | own


def _taken(device: Device, member: Member, id: str, fix: str) -> Problem:
    reason = Device.with_retired.get(id=device.id).why_unavailable(member.team_id, member.user_id) or "is busy"
    return problem(id, "request", f"You cannot have {device}, which {reason}.", fix)
