import hashlib
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pipeline.datasets import download
from pipeline.datasets.download import Remote


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/slow/"):
            time.sleep(1)
        else:
            super().do_GET()


@pytest.fixture
def web(tmp_path, monkeypatch):
    """A loopback server, and a function that describes a file it serves."""
    served = tmp_path / "web"
    (served / "wrong").mkdir(parents=True)
    (served / "a.bin").write_bytes(b"right")
    (served / "b.bin").write_bytes(b"fine")
    (served / "wrong" / "a.bin").write_bytes(b"wrong")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("BAYES_OOD_OFFLINE", "0")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.3)

    def remote(*folders, name="a.bin", members=()):
        mirrors = tuple(f"http://127.0.0.1:{server.server_port}/{folder}" for folder in folders)
        return Remote(mirrors, name, hashlib.md5((served / name).read_bytes()).hexdigest(), members)

    yield remote
    server.shutdown()
    server.server_close()
