import pytest

from isowarp.errors import InputError
from isowarp_platform import environment

READERS = {
    "ISOWARP_DATABASE_URL": environment.database,
    "ISOWARP_BROKER_URL": environment.broker_url,
    "ISOWARP_HOSTS": environment.host_names,
    "ISOWARP_PROXIES": lambda: environment.proxies(https=True),
    "ISOWARP_TIME_ZONE": environment.time_zone,
    "ISOWARP_HTTPS": lambda: environment.switch("ISOWARP_HTTPS", default=False),
}


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ISOWARP_DATABASE_URL", "mysql://isowarp:hunter2@db/isowarp"),
        ("ISOWARP_DATABASE_URL", "postgres://isowarp:hunter2#/@db/isowarp"),
        ("ISOWARP_DATABASE_URL", "postgres://isowarp:hunter2@db"),
        ("ISOWARP_BROKER_URL", "hunter2@broker"),
        ("ISOWARP_HOSTS", "https://isowarp.example"),
        ("ISOWARP_HOSTS", "isowarp.example:8443"),
        ("ISOWARP_PROXIES", "proxy.example"),
        ("ISOWARP_PROXIES", "192.0.2.7/24"),
        ("ISOWARP_TIME_ZONE", "Europe"),
        ("ISOWARP_HTTPS", "enabled"),
    ],
)
def test_a_wrong_setting_is_named_and_its_password_is_not(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=variable) as refusal:
        READERS[variable]()
    assert "hunter2" not in str(refusal.value)


def test_settings_are_read_as_people_write_them(monkeypatch):
    monkeypatch.setenv("ISOWARP_HTTPS", "True ")
    monkeypatch.setenv("ISOWARP_HOSTS", "isowarp.example, [2001:db8::1]")
    assert READERS["ISOWARP_HTTPS"]() is True
    assert environment.host_names() == ["isowarp.example", "[2001:db8::1]"]


def test_a_database_can_be_named_in_a_file_and_its_options_win(monkeypatch, tmp_path):
    (tmp_path / "url").write_bytes(
        b"\xef\xbb\xbfpostgres://isowarp:p%40ss@db/main?sslmode=require&connect_timeout=9\r\n"
    )
    monkeypatch.setenv("ISOWARP_DATABASE_URL_FILE", str(tmp_path / "url"))
    found = environment.database()
    assert (found["PASSWORD"], found["NAME"], found["CONN_HEALTH_CHECKS"]) == ("p@ss", "main", True)
    assert found["OPTIONS"].items() >= {"sslmode": "require", "connect_timeout": 9, "keepalives_count": 3}.items()


def test_a_secret_file_that_is_missing_or_empty_never_means_the_embedded_database(monkeypatch, tmp_path):
    monkeypatch.setenv("ISOWARP_DATABASE_URL_FILE", str(tmp_path / "url"))
    with pytest.raises(InputError, match="cannot be read"):
        environment.database()
    (tmp_path / "url").write_text("\n")
    with pytest.raises(InputError, match="is empty"):
        environment.database()
    monkeypatch.setenv("ISOWARP_DATABASE_URL", "postgres:///isowarp")
    with pytest.raises(InputError, match="not both"):
        environment.database()


def test_a_missing_driver_names_its_extra(monkeypatch):
    monkeypatch.setattr(environment, "find_spec", lambda _: None)
    monkeypatch.setenv("ISOWARP_DATABASE_URL", "postgres:///isowarp")
    monkeypatch.setenv("ISOWARP_BROKER_URL", "rediss://broker")
    for read, extra in ((environment.database, "postgresql"), (environment.broker_url, "redis")):
        with pytest.raises(InputError, match=f"extra `{extra}`"):
            read()
