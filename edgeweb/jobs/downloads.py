"""Names a job's downloads, so that the files of two jobs can be saved in one folder."""

from edgeweb.jobs.models import Job
from edgeweb.web import file_names

# Other files look for these by name: model.onnx for the first, and the bundle's replay for the second.
_FOUND_BY_NAME = ("model_qnn.bin", "outputs.sha256")


def file_name(job: Job, artifact: str) -> str:
    """Returns a name such as detector-v2-SM8650-litert-cpu-int8-job12-bundle.tar.gz."""
    if artifact in _FOUND_BY_NAME:
        return artifact
    parts = [job.version.model.name, f"v{job.version.number}", job.soc, job.backend, job.precision, f"job{job.id}"]
    return f"{file_names.stem(parts)}-{artifact}"
