"""Explains failures of the server's disk or database, which last until the administrator fixes them."""

import errno

from django.db import OperationalError

from edgeweb.common.findings import Problem, problem


def disk_full() -> Problem:
    fix = "Free some space on the disk that holds the server's EDGEWEB_HOME, and try again."
    return problem("server-disk-full", "setup", "The server's disk has no room for this.", fix)


def explained(error: Exception) -> Problem | None:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return disk_full()
    if not isinstance(error, OperationalError):
        return None
    if "disk is full" in str(error):
        return disk_full()
    fix = "Try again. If it lasts, ask the administrator to look at the database, its disk and the server's log."
    return problem("database-away", "setup", "The server's database does not answer.", fix)
