"""The audit log, which records who did what. An action is worded to follow the person's name."""

from edgeweb.teams.models import Event, Member, Team


def note(member: Member, action: str) -> None:
    Event.objects.create(team=member.team, person=member.user.username, action=action)


def note_for_server(member: Member, action: str) -> None:
    """Records an action that concerns all teams. Only administrators can read these."""
    Event.objects.create(person=member.user.username, action=action)


def note_for_command(action: str, team: Team | None = None) -> None:
    Event.objects.create(team=team, person="A command on the server", action=action)
