from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from edgeweb.fleet import registry
from edgeweb.fleet.models import Worker
from edgeweb.teams import names, record
from edgeweb.teams.models import Team


class Command(BaseCommand):
    help = "Adds a worker, or replaces its token, and prints the token for EDGEWEB_WORKER_TOKEN."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("team", help="the team that is granted the worker's new devices")

    def handle(self, *args: Any, **options: Any) -> None:
        team = names.find(Team.objects.all(), options["team"])
        if team is None:
            raise CommandError(f"There is no team {options['team']!r}.")
        known = names.find(Worker.objects.filter(revoked=False), options["name"])
        token = registry.enrol(options["name"], team)
        action = f"replaced the token of the worker {known}" if known else f"added the worker {options['name']}"
        record.note_for_command(action)
        self.stdout.write(token)
