import os
import subprocess
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread


def test_a_timeout_of_years_still_reaches_the_hub(shapes):
    asked = []

    class EmptyHub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(HTTPStatus.NOT_FOUND)

    with HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        Thread(target=hub.serve_forever, daemon=True).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": "cache",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_ETAG_TIMEOUT": "1500000000",
        }
        command = ["train-detector", shapes, "--out", "out", "--weights", "yolo-mobile"]
        done = subprocess.run(
            [sys.executable, "-m", "twostep", *command],
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
        hub.shutdown()
    assert any("mobilenetv4_conv_small" in path for path in asked), done.stderr
    assert "cannot fetch its pretrained weights" in done.stderr
