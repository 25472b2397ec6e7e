from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from edgeweb.fleet import registry
from edgeweb.fleet.models import Device
from edgeweb.teams import names, record
from edgeweb.teams.models import Team


class Command(BaseCommand):
    help = "Lets a team run jobs on a device."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("device", help="its id, as `edgeweb devices` shows it")
        parser.add_argument("team")
        parser.add_argument("--revoke", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        device = Device.with_retired.filter(hardware_id=options["device"]).first()
        team = names.find(Team.objects.all(), options["team"])
        if device is None:
            raise CommandError(f"No worker has reported a device {options['device']!r}.")
        if team is None:
            raise CommandError(f"There is no team {options['team']!r}.")
        if options["revoke"]:
            registry.withdraw_grant(device, team)
            record.note_for_command(f"took {device} from {team}")
        else:
            device.teams.add(team)
            record.note_for_command(f"granted {device} to {team}")
