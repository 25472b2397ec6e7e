from django.urls import path

from edgeweb.reports import deleting, views

urlpatterns = [
    path("compare", views.compare, name="compare"),
    path("sweeps", views.all_sweeps, name="sweeps"),
    path("sweeps/<int:sweep_id>", views.sweep, name="sweep"),
    path("sweeps/<int:sweep_id>/cancel", views.cancel_sweep, name="cancel-sweep"),
    path("jobs/<int:job_id>/delete", deleting.job, name="delete-job"),
    path("models/<int:version_id>/delete", deleting.version, name="delete-model-version"),
]
