import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pytest

from pipeline.datasets import download
from pipeline.datasets.download import Remote

FAULTS = ("stalls", "stalls-midway", "breaks-off", "is-busy")


class Handler(SimpleHTTPRequestHandler):
    """Serves files. Below /FAULT/ it fails in that way, and below /FAULT/once/ it does so only the first time."""

    def do_GET(self):
        fault = self.path.split("/")[1]
        is_repeated = self.path in self.server.requested
        self.server.requested.append(self.path)
        if fault not in FAULTS or ("/once/" in self.path and is_repeated):
            self.path = self.path.removeprefix(f"/{fault}/once")
            super().do_GET()
        elif fault == "is-busy":
            self.send_error(503)
        else:
            if fault != "stalls":
                self.send_response(200)
                self.send_header("Content-Length", "5")
                self.end_headers()
                self.wfile.write(b"ri")
            if fault != "breaks-off":
                self.server.test_is_over.wait()


@pytest.fixture
def web(tmp_path, monkeypatch):
    """A loopback server of the folder web, and a function that describes a file there, with folders as mirrors."""
    served = tmp_path / "web"
    (served / "wrong").mkdir(parents=True)
    (served / "a.bin").write_bytes(b"right")
    (served / "b.bin").write_bytes(b"fine")
    (served / "wrong" / "a.bin").write_bytes(b"wrong")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served))
    server.requested = []
    server.test_is_over = threading.Event()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("BAYES_OOD_OFFLINE", "0")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.5)
    # pooch waits a second before it tries again.
    monkeypatch.setattr("pooch.core.time", mock.Mock())

    def remote(*folders, name="a.bin", members=()):
        mirrors = tuple(f"http://127.0.0.1:{server.server_port}/{folder}" for folder in folders)
        return Remote(mirrors, name, hashlib.md5((served / name).read_bytes()).hexdigest(), members)

    yield remote
    server.test_is_over.set()
    server.shutdown()
    server.server_close()
