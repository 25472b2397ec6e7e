from django.conf import settings
from django.db import models
from django.urls import reverse

from edgeweb.jobs.models import Job
from edgeweb.library.models import ModelVersion
from edgeweb.protocol.reports import Skipped
from edgeweb.reports.candidates import Candidate
from edgeweb.teams.models import Team


class Sweep(models.Model):
    """Jobs of one model that were started together. All else about it is read from them."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="sweeps")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="sweeps")
    socs = models.JSONField()
    jobs = models.ManyToManyField(Job, related_name="sweeps")
    skipped_data = models.JSONField(default=list)
    # A Candidate for each of its jobs that has been deleted.
    deleted_data = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Sweep {self.id}"

    def get_absolute_url(self) -> str:
        return reverse("sweep", args=[self.id])

    @property
    def deleted(self) -> list[Candidate]:
        return [Candidate.model_validate(each) for each in self.deleted_data]

    @property
    def skipped(self) -> list[Skipped]:
        return [Skipped.model_validate(each) for each in self.skipped_data]
