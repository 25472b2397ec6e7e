"""Django settings, made from the server's own. common/config.py declares the variables."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url

from edgeweb.common import home
from edgeweb.common.config import SERVER
from edgeweb.common.files import CHUNK_BYTES
from edgeweb.common.findings import problem
from edgeweb.web import public_address

SERVER.check()

HOME = home.prepare()
# A wheel carries templates and static files inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

SECRET_KEY = SERVER.secret_key or home.secret_key()
DEBUG = False
ALLOWED_HOSTS = [*public_address.LOOPBACK_HOSTS, *SERVER.allowed_hosts]

PUBLIC = urlsplit(SERVER.public_url.lower()) if SERVER.public_url else None
if PUBLIC:
    ALLOWED_HOSTS.append(public_address.as_host(PUBLIC.hostname or ""))
    CSRF_TRUSTED_ORIGINS = [PUBLIC.geturl()]
if PUBLIC and PUBLIC.scheme == "https":
    # uvicorn reads X-Forwarded-Proto, and unlike SECURE_PROXY_SSL_HEADER only from a trusted proxy.
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = PUBLIC.netloc
    SECURE_REDIRECT_EXEMPT = [r"^healthz$"]
    SECURE_HSTS_SECONDS = SERVER.hsts_seconds
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

BROKER_URL = SERVER.broker_url or f"redis+socket://{home.redis_socket()}"
MAX_UPLOAD_BYTES = SERVER.max_upload_bytes
LEASE_SECONDS = SERVER.lease_seconds
DEVICE_RETURN_SECONDS = SERVER.device_return_seconds
ABSENCE_SECONDS = SERVER.absence_seconds

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_htmx",
    "edgeweb.web",
    "edgeweb.teams",
    "edgeweb.storage",
    "edgeweb.library",
    "edgeweb.fleet",
    "edgeweb.jobs",
    "edgeweb.reports",
    "edgeweb.webhooks",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "edgeweb.web.middleware.ApiErrorsAsFindings",
    "edgeweb.web.middleware.static_files",
    "edgeweb.teams.addresses.team_prefix",
    "edgeweb.web.middleware.ContentSecurityPolicy",
    "edgeweb.teams.idempotency.IdempotencyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "edgeweb.teams.sessions.end_session_with_token",
    "edgeweb.teams.watching.watched_downloads",
    "edgeweb.web.form_addresses.redirect_get_to_page",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "edgeweb.urls"
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "deploy"
LOGOUT_REDIRECT_URL = "sign-in"
# Cookies ignore ports, so Django's usual names would clash with any other site on localhost.
SESSION_COOKIE_NAME = "edgeweb_session"
CSRF_COOKIE_NAME = "edgeweb_csrf"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
_OIDC = (SERVER.oidc_issuer, SERVER.oidc_client_id, SERVER.oidc_client_secret)
if any(_OIDC) and not all(_OIDC):
    _fix = "Set all of EDGEWEB_OIDC_ISSUER, EDGEWEB_OIDC_CLIENT_ID and EDGEWEB_OIDC_CLIENT_SECRET, or none."
    raise problem("bad-setting", "setup", "Single sign-on is only partly set up.", _fix)

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["edgeweb.jobs.templatetags.advice"],
        },
    }
]


def _package_folder(name: str) -> Path:
    spec = find_spec(name)
    assert spec
    assert spec.origin
    return Path(spec.origin).parent


STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static", _package_folder("chartkick") / "django" / "static"]
SERVESTATIC_USE_FINDERS = True
NETRON_FOLDER = _package_folder("netron")


def _database() -> dict[str, Any]:
    url = SERVER.database_url
    default: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "edgeweb.sqlite3"}
    database: dict[str, Any] = dict(dj_database_url.parse(url)) if url else default
    options = database.setdefault("OPTIONS", {})
    if database["ENGINE"].endswith("sqlite3"):
        database["ENGINE"] = "edgeweb.web.sqlite3"
        # Without IMMEDIATE, a transaction that reads and then writes fails at once when another is writing.
        options.update(transaction_mode="IMMEDIATE", timeout=20)
        # Without secure_delete, a deleted job's log would stay in the file's free pages.
        options["init_command"] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON"
    else:
        # Under ASGI every request has a thread of its own, so only a pool can reuse connections.
        options["pool"] = {"min_size": 1, "max_size": 20}
        # In an outage, a request would otherwise wait 30 s for its refusal, and the pool minutes between attempts.
        options["pool"] |= {"timeout": 10, "reconnect_timeout": 2}
        options.setdefault("connect_timeout", 5)
        database["CONN_HEALTH_CHECKS"] = True
    return database


DATABASES = {"default": _database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"


def _bucket(name: str) -> dict[str, Any]:
    keys = {
        "access_key": SERVER.s3_access_key,
        "secret_key": SERVER.s3_secret_key,
    }
    if not all(keys.values()):
        # Without them boto would go looking for credentials, on the network too.
        fix = "Set EDGEWEB_S3_ACCESS_KEY and EDGEWEB_S3_SECRET_KEY."
        raise problem("bad-setting", "setup", "EDGEWEB_S3_BUCKET is set without both of its keys.", fix)
    options = {
        "endpoint_url": SERVER.s3_endpoint or None,
        "region_name": SERVER.s3_region,
    }
    return {"name": name, **options, **keys}


BUCKET: dict[str, Any] | None = None
if _bucket_name := SERVER.s3_bucket:
    BUCKET = _bucket(_bucket_name)

DATA_UPLOAD_MAX_MEMORY_SIZE = CHUNK_BYTES
USE_I18N = False
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "edgeweb.web.masking.MaskingFormatter",
            "format": "%(asctime)s server %(levelname)s %(message)s",
        }
    },
    "filters": {"outages": {"()": "edgeweb.web.outages.BriefOutages"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain", "filters": ["outages"]}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Refusals are ordinary answers, and the address of a spent sign-in link has no place in a log.
    "loggers": {"django.request": {"level": "ERROR"}},
}
