"""Makes PostgreSQL end the transaction of a server that has vanished, whose locks would hold up all the others.

By default it would wait two hours for TCP to give up, and for ever for a process that is frozen. Until then, a
request gives up waiting for such a lock, so that it does not keep its place from others.
"""

import weakref
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

# Not in the connection's `options`, which a pooler such as PgBouncer may refuse.
_LIMITS = """
    SET tcp_keepalives_idle = '5s'; SET tcp_keepalives_interval = '5s'; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = '20s'; SET idle_in_transaction_session_timeout = '5min'; SET lock_timeout = '5s'
"""

_limited: weakref.WeakSet[Any] = weakref.WeakSet()


def set_limits(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Runs whenever the pool lends a connection. Those of a backup or a migration have no pool, and may take long."""
    if "pool" in connection.settings_dict["OPTIONS"] and connection.connection not in _limited:
        with connection.wrap_database_errors:
            connection.connection.execute(_LIMITS)
        _limited.add(connection.connection)
