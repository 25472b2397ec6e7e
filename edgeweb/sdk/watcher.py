"""How the deployment flow tells its caller what is happening."""


class Watcher:
    """Ignores everything. Override what you want to show."""

    def transferring(self, verb: str, name: str, done: int, total: int) -> None:
        """Part of a file has been uploaded or downloaded."""

    def inspecting(self, progress: str) -> None:
        """The model's inspection has news."""

    def logged(self, lines: str) -> None:
        """The job's log has grown by whole lines, which may hold any control sequence."""

    def waiting(self, reason: str) -> None:
        """The job, or the connection to the server, has begun to wait for something."""
