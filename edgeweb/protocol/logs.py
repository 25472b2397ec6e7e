"""The form of a log line: `07:14:11.123 [export] text`, with the time in UTC."""

from datetime import UTC, datetime

# Labels the lines that belong to no stage.
JOB_LABEL = "job"


def log_line(label: str, text: str) -> str:
    """Prefixes every line of `text`, so that no program's output can pose as another stage's."""
    stamp = datetime.now(UTC).strftime("%H:%M:%S.%f")[:-3]
    printable = text.encode(errors="replace").decode().replace("\0", "")
    return "".join(f"{stamp} [{label}] {line}\n" for line in printable.splitlines() or [""])
