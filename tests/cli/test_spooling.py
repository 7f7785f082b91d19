import threading

import requests
from waitress.server import create_server

from isowarp_cli.spooling import Channel
from isowarp_platform import faults


def count_bytes(environ, start_response):
    start_response("200 OK", [])
    return [str(len(environ["wsgi.input"].read())).encode()]


def test_a_large_request_to_a_full_disk_gets_an_answer(monkeypatch):
    server, body = create_server(count_bytes, host="127.0.0.1", port=0, threads=1), bytes(3_000_000)
    server.channel_class, url = Channel, f"http://127.0.0.1:{server.effective_port}"
    threading.Thread(target=server.run, daemon=True).start()
    with monkeypatch.context() as full:
        full.setattr(faults, "has_room", lambda: False)
        for sent in (body, iter([body])):  # with a length, and in chunks
            answer = requests.post(url, sent, timeout=60)
            assert (answer.status_code, answer.json()) == (507, {"detail": faults.DISK_FULL})
    assert requests.post(url, body, timeout=60).text == "3000000"
    server.task_dispatcher.shutdown()
    server.trigger.pull_trigger(server.close)
