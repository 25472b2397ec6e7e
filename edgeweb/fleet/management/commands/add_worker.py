from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from edgeweb.fleet import registry
from edgeweb.teams.models import Team


class Command(BaseCommand):
    help = "Adds a worker, or replaces its token, and prints the token for EDGEWEB_WORKER_TOKEN."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("team", help="the team that is granted the worker's new devices")

    def handle(self, *args: Any, **options: Any) -> None:
        team = Team.objects.filter(name=options["team"]).first()
        if team is None:
            raise CommandError(f"There is no team {options['team']!r}.")
        self.stdout.write(registry.enrol(options["name"], team))
