from django.apps import AppConfig


class ReportsConfig(AppConfig):
    name = "edgeweb.reports"

    def ready(self) -> None:
        from edgeweb.jobs.deletion import deleting_jobs
        from edgeweb.reports.sweeps import note_deleted

        deleting_jobs.connect(note_deleted)
