"""No log line holds a patient's data, however the code or a library words it."""

import io
import json
import logging
import sys
import threading
import warnings

import pytest
from django.test import Client

from isowarp.errors import InputError
from isowarp_platform.monitoring import configuration, logs
from isowarp_workers import running
from tests.support.jobs import empty_job
from tests.support.reviewable import add_patient

NAME = "Phantom^Secret"


@pytest.fixture
def written(caplog):
    """Everything logged at any level, in both formats. Calling it checks for the name and gives the JSON's entries."""
    caplog.set_level(logging.DEBUG)
    for name in configuration.OWN_LOGGERS:
        caplog.set_level(logging.DEBUG, name)
    handlers = [logging.StreamHandler(io.StringIO()) for _ in range(2)]
    for handler, formatter in zip(handlers, (logs.JsonLines(), logs.TextLines()), strict=True):
        handler.setFormatter(formatter)
        logging.root.addHandler(handler)

    def entries():
        as_json, as_text = (handler.stream.getvalue() for handler in handlers)
        assert as_text
        assert "secret" not in (as_json + as_text).lower()
        return [json.loads(line) for line in as_json.splitlines()]

    yield entries
    for handler in handlers:
        logging.root.removeHandler(handler)


def test_a_request_is_logged_by_its_route_and_not_by_what_was_typed(site, client, written):
    add_patient(site, NAME)
    client.force_login(site.reviewer)
    answer = client.get("/patients/", {"search": NAME}, headers={"Referer": f"http://testserver/?q={NAME}"})
    client.get(f"/patients/{NAME}/")
    client.generic("SECRET", "/api/patients")
    client.get("/", headers={"Host": "secret.example"})
    requests = [entry for entry in written() if "route" in entry]
    assert [(one["method"], one["route"], one["status"]) for one in requests] == [
        ("GET", "/patients/", 200),
        ("GET", "other", 404),
        ("other", "/api/patients", 405),
        ("GET", "other", 400),
    ]
    assert (requests[0]["user"], requests[0]["request"]) == (str(site.reviewer.id), answer["X-Request-ID"])


def test_a_views_error_is_logged_with_its_type_and_place_under_the_requests_id(site, written, monkeypatch):
    monkeypatch.setattr("isowarp_web.views.system.get_system", lambda user: {}[NAME])
    client = Client(raise_request_exception=False)
    client.force_login(site.admin)
    answer = client.get("/system/", {"q": NAME})
    (entry,) = [entry for entry in written() if "errors" in entry]
    assert (answer.status_code, entry["request"]) == (500, answer["X-Request-ID"])
    assert entry["errors"][0]["type"] == "KeyError"
    assert entry["errors"][0]["stack"][-1].startswith(__file__)


def test_a_jobs_lines_carry_its_id_and_the_types_of_all_its_errors(site, written, monkeypatch):
    def task(attempt):
        try:
            open(f"/{NAME}.dcm")  # noqa: PTH123, SIM115
        except OSError as error:
            raise ValueError(NAME) from error

    monkeypatch.setattr(running, "import_string", lambda name: task)
    running.run_job((job := empty_job(site.department, "staging")).id)
    started, failed, ended = (entry for entry in written() if entry.get("job") == str(job.id))
    assert (started["queue"], ended["outcome"]) == ("uploads", "failed")
    errors = [(error["type"], error.get("code")) for error in failed["errors"]]
    assert errors == [("ValueError", None), ("FileNotFoundError", "ENOENT")]


def test_other_libraries_keep_only_a_fixed_wording(written):
    for name in ("isowarp.io.reading", "highdicom", "django.db.backends", "celery.worker", "unheard_of"):
        logging.getLogger(name).error(f"Patient {NAME}")
    logging.getLogger("highdicom").error(f"Patient {NAME} has %s", "no ID")
    logging.getLogger("waitress").error("Exception while serving %s", f"/{NAME}", exc_info=KeyError(NAME))
    assert [entry["message"] for entry in written()] == [logs.WITHHELD] * 6 + ["Exception while serving _"]


def test_uncaught_errors_and_warnings_lose_their_text(written, monkeypatch, capsys):
    for module, hook in ((sys, "excepthook"), (sys, "unraisablehook"), (threading, "excepthook")):
        monkeypatch.setattr(module, hook, getattr(module, hook))
    with warnings.catch_warnings():
        logs.guard_process()
        warnings.warn(NAME, stacklevel=1)
    thread = threading.Thread(target=lambda: {}[NAME])
    thread.start()
    thread.join()
    assert [entry["level"] for entry in written()] == ["WARNING", "CRITICAL"]
    assert NAME not in capsys.readouterr().err


@pytest.mark.parametrize(("variable", "value"), [("LOG_FORMAT", "xml"), ("LOG_LEVEL", "all"), ("METRICS_TOKEN", "abc")])
def test_a_wrong_setting_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(f"ISOWARP_{variable}", value)
    with pytest.raises(InputError, match=f"ISOWARP_{variable} must"):
        configuration.logging_settings() and configuration.metrics_token()


def test_a_text_line_has_the_time_in_utc_and_the_process():
    given = {"name": "isowarp_workers", "levelname": "INFO", "msg": "Ready.", "created": 0, "process": 7}
    line = logs.TextLines().format(logging.makeLogRecord(given))
    assert line == "1970-01-01T00:00:00.000+00:00 INFO isowarp_workers: Ready. pid=7"
