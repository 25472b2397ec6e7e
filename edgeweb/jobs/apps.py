from django.apps import AppConfig


class JobsConfig(AppConfig):
    name = "edgeweb.jobs"

    def ready(self) -> None:
        from edgeweb.jobs.submit import queue_inspection
        from edgeweb.library.versions import inspection_wanted

        inspection_wanted.connect(queue_inspection)
