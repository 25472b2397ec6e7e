"""The ASGI application: Django, with a cap on request bodies and the scheduler and webhooks' sender beside it."""

import contextlib
import os
from collections.abc import Iterator

import django
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "edgeweb.settings")
django.setup(set_prefix=False)

from edgeweb.launch import one_scheduler  # noqa: E402 (models can be imported only once Django is set up)
from edgeweb.storage import drafts  # noqa: E402
from edgeweb.web.asgi import with_body_limit, with_lifespan, with_public_address  # noqa: E402
from edgeweb.web.handler import Handler  # noqa: E402
from edgeweb.web.sqlite3.base import pooling  # noqa: E402
from edgeweb.webhooks import sender  # noqa: E402


@contextlib.contextmanager
def _background_work() -> Iterator[None]:
    drafts.remove_abandoned()
    with pooling(), one_scheduler.running(), sender.running():
        yield


application = with_lifespan(with_body_limit(with_public_address(Handler(), settings.PUBLIC)), _background_work)
