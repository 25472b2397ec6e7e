from django.apps import AppConfig


class FleetConfig(AppConfig):
    name = "edgeweb.fleet"

    def ready(self) -> None:
        from django.db.models.signals import post_save, pre_delete

        from edgeweb.fleet import holds
        from edgeweb.teams.models import ApiToken, Member

        post_save.connect(holds.end_claims_of_viewer, Member)
        pre_delete.connect(holds.end_claims, Member)
        pre_delete.connect(holds.end_holds_of_token, ApiToken)
