"""Django's settings. Importing them writes nothing; docs/operations.md lists the environment variables."""

import os
from typing import Any

from csp.constants import NONE, SELF
from django.utils.functional import lazy

from isowarp.home import data_folder
from isowarp_platform import environment
from isowarp_platform.keys import read_key
from isowarp_platform.monitoring.configuration import logging_settings, metrics_token

DATA_FOLDER = data_folder()

DEBUG = False
SECRET_KEY = lazy(read_key, str)(DATA_FOLDER / "keys" / "secret")
AUDIT_KEY_FILE = DATA_FOLDER / "keys" / "audit"
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *environment.host_names()]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "axes",
    "csp",
    "django_htmx",
    "ninja",
    "isowarp_platform.accounts",
    "isowarp_platform.audit",
    "isowarp_platform.jobs",
    "isowarp_platform.monitoring",
    "isowarp_platform.patients",
    "isowarp_platform.results",
    "isowarp_platform.radiotherapy",
    "isowarp_platform.registrations",
    "isowarp_platform.derivations",
    "isowarp_platform.reviews",
    "isowarp_platform.network",
    "isowarp_platform.tolerances",
    "isowarp_platform.calibrations",
    "isowarp_platform.protocols",
    "isowarp_platform.notices",
    "isowarp_platform.history",
    "isowarp_platform.atlases",
    "isowarp_platform.learning",
    "isowarp_platform.motion",
    "isowarp_platform.xrays",
    "isowarp_web",
]
MIDDLEWARE = [
    "isowarp_platform.monitoring.middleware.monitoring",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "isowarp_platform.screening.ScreeningPages",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "isowarp_platform.accounts.sessions.SessionLimits",
    "isowarp_platform.audit.middleware.recording_views",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "isowarp_web.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

EMBEDDED_DATABASE = {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_FOLDER / "isowarp.sqlite3"}
DATABASES: dict[str, Any] = {"default": environment.database() or EMBEDDED_DATABASE}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"] |= {
        "CONN_MAX_AGE": None,
        # An immediate transaction waits for its turn at the start, where a deferred one would fail half-way.
        "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": "PRAGMA journal_mode=WAL"},
        "TEST": {"NAME": DATA_FOLDER / "test.sqlite3"},
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

BROKER_URL = environment.broker_url()
WARM_UP = environment.switch("ISOWARP_WARM_UP", default=True)

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign_in"
LOGIN_REDIRECT_URL = "/"
SESSION_COOKIE_NAME = "isowarp_session"
SESSION_COOKIE_AGE = 12 * 3600
IDLE_S = 60 * environment.whole_number("ISOWARP_IDLE_MINUTES", 30, range(5, 721))

if OIDC := environment.identity_provider():
    INSTALLED_APPS += ["allauth", "allauth.account", "allauth.socialaccount"]
    INSTALLED_APPS += ["allauth.socialaccount.providers.openid_connect"]
    MIDDLEWARE += ["allauth.account.middleware.AccountMiddleware"]
    ACCOUNT_USER_MODEL_EMAIL_FIELD = None
    SOCIALACCOUNT_ADAPTER = "isowarp_web.views.oidc.Adapter"
    SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "APPS": [
                {
                    "provider_id": "oidc",
                    "client_id": OIDC.client_id,
                    "secret": OIDC.secret,
                    "settings": {"server_url": OIDC.issuer, "oauth_pkce_enabled": True},
                }
            ]
        }
    }

AXES_FAILURE_LIMIT = "isowarp_platform.accounts.throttling.failure_limit"
AXES_COOLOFF_TIME = 0.25  # hours
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_LOCKOUT_TEMPLATE = "isowarp/locked_out.html"
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True

BEHIND_HTTPS_PROXY = environment.switch("ISOWARP_HTTPS", default=False)
PROXIES = environment.proxies(https=BEHIND_HTTPS_PROXY)
if BEHIND_HTTPS_PROXY:
    MIDDLEWARE.insert(1, "isowarp_platform.proxies.believing_proxies")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = BEHIND_HTTPS_PROXY
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = BEHIND_HTTPS_PROXY
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if BEHIND_HTTPS_PROXY else 0
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "base-uri": [NONE],
        "object-src": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

SITE_URL = os.environ.get("ISOWARP_URL", "").rstrip("/")
EMAIL_HOST = os.environ.get("ISOWARP_EMAIL_HOST", "")
NOTICE_EMAIL = bool(EMAIL_HOST)
EMAIL_USE_TLS = environment.switch("ISOWARP_EMAIL_TLS", default=True)
EMAIL_PORT = environment.whole_number("ISOWARP_EMAIL_PORT", 587 if EMAIL_USE_TLS else 25, range(1, 65536))
EMAIL_HOST_USER = os.environ.get("ISOWARP_EMAIL_USER", "")
EMAIL_HOST_PASSWORD = environment.secret("ISOWARP_EMAIL_PASSWORD")
DEFAULT_FROM_EMAIL = os.environ.get("ISOWARP_EMAIL_FROM", "isowarp@localhost")
EMAIL_TIMEOUT = 10

# A registration may carry 20,000 pairs of landmarks, and a form several fields for each of 5,000 structures.
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

NINJA_PAGINATION_PER_PAGE = 50
NINJA_PAGINATION_MAX_LIMIT = 500
NINJA_PAGINATION_CLASS = "isowarp_platform.rest.Paging"

USE_I18N = False
TIME_ZONE = environment.time_zone()

LOGGING = logging_settings()
METRICS_TOKEN = metrics_token()
