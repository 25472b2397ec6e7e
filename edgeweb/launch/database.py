"""Brings the database to the state that the server needs."""

from dataclasses import dataclass
from pathlib import Path

import django
from django.core.management import call_command
from django.db import Error as DatabaseError
from django.db import connection

from edgeweb.core.findings import Problem, problem
from edgeweb.core.home import LocalServer
from edgeweb.launch.programs import use_our_settings

FIRST_ADMIN, FIRST_TEAM = "admin", "default"
LOCAL_WORKER = "local"
_TOKEN_NAME = "edgeweb up"


@dataclass(frozen=True)
class Tokens:
    admin: str
    worker: str


def prepare() -> Tokens:
    use_our_settings()
    django.setup()
    try:
        if connection.vendor == "sqlite":
            # It holds sessions, and a home that the user made may be open to others.
            Path(connection.settings_dict["NAME"]).touch(mode=0o600)
        call_command("migrate", verbosity=0)
        return _enrol()
    except (DatabaseError, OSError) as error:
        raise _unusable(str(error).strip().partition("\n")[0]) from error
    finally:
        connection.close()
        if hasattr(connection, "close_pool"):
            connection.close_pool()


def _enrol() -> Tokens:
    from edgeweb.fleet import registry
    from edgeweb.teams import accounts
    from edgeweb.teams.models import Member

    admins = Member.objects.filter(role=Member.Role.ADMIN, user__is_active=True).order_by("id")
    admin = admins.first() or accounts.add_member(FIRST_ADMIN, FIRST_TEAM, Member.Role.ADMIN)
    # Keeping the last token lets a command that is following a job carry on across the restart.
    saved = LocalServer.load()
    if saved and accounts.member_with_token(saved.token) == admin:
        token = saved.token
    else:
        admin.tokens.filter(name=_TOKEN_NAME).delete()
        token = accounts.issue_token(admin, _TOKEN_NAME)
    return Tokens(admin=token, worker=registry.enrol(LOCAL_WORKER, admin.team))


def _unusable(reason: str) -> Problem:
    return problem(
        "database-unusable",
        "setup",
        f"edgeweb cannot use its database: {reason}.",
        "Set DATABASE_URL to a running PostgreSQL, as in postgres://user:password@host/edgeweb, or unset it and "
        "check the file edgeweb.sqlite3 in EDGEWEB_HOME.",
    )
