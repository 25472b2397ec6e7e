from django.urls import path

from edgeweb.jobs.health import healthz

urlpatterns = [path("jobs/<int:job_id>", healthz, name="job")]
