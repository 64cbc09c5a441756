#!/usr/bin/env python3
"""Check the command's requests to Bedrock with botocore, offline: their signatures, and their shape.

Usage: signatures.py GRUMP

The credentials are made up, and the server is on loopback.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest.mock import patch

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.loaders import Loader
from botocore.model import ServiceModel
from botocore.validate import ParamValidator

KEY_ID, SECRET = "AKIDEXAMPLE", "made/up+secret"
MODELS = [
    "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "amazon.nova-2-lite-v1:0",
    "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc123",
]
SHAPE = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2")).shape_for("ConverseRequest")
CALL = {"toolUse": {"toolUseId": "t1", "name": "read_file", "input": {"path": "terms.pdf"}}}
received = []


class Bedrock(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        received.append((self.path, {name.lower(): value for name, value in self.headers.items()}, body))
        block, stop = ({"text": "Done."}, "end_turn") if b"toolResult" in body else (CALL, "tool_use")
        reply = json.dumps({"output": {"message": {"content": [block]}}, "stopReason": stop}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


def signature(path, headers, body, token):
    """What botocore makes of the same request at the same moment."""
    signed = headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
    assert {"host", "x-amz-date", "content-type"} <= set(signed), signed
    assert headers.get("x-amz-security-token") == token
    request = AWSRequest("POST", f"http://{headers['host']}{path}", {name: headers[name] for name in signed}, body)
    with patch("botocore.auth.SIGV4_TIMESTAMP", headers["x-amz-date"]):
        SigV4Auth(Credentials(KEY_ID, SECRET, token), "bedrock", "eu-west-1").add_auth(request)
    return request.headers["authorization"]


def run(url, model, token, flags):
    with tempfile.TemporaryDirectory() as home:
        Path(home, "terms.pdf").write_bytes(b"%PDF-1.4\n%%EOF")
        env = {"PATH": os.environ["PATH"], "HOME": home, "GRUMP_HOME": f"{home}/data", "AWS_REGION": "eu-west-1"}
        env |= {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
        env |= {"AWS_SESSION_TOKEN": token} if token else {}
        command = [os.path.abspath(sys.argv[1]), "run", "--model", f"bedrock/{model}", "--base-url", url, *flags]
        command += ["--no-memory", "--attach", "terms.pdf", "Lis ça, s'il te plaît."]
        subprocess.run(command, cwd=home, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)


def main():
    server = HTTPServer(("127.0.0.1", 0), Bedrock)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    checked = 0
    for model in MODELS:
        for token, flags in [(None, []), ("made/up+token=", ["--no-stream", "--effort", "high", "--header", "x-team:a  b"])]:
            run(f"http://127.0.0.1:{server.server_port}", model, token, flags)
            assert len(received) == 2, received
            while received:
                path, headers, body = received.pop()
                assert headers["authorization"] == signature(path, headers, body, token), (path, headers)
                report = ParamValidator().validate(json.loads(body) | {"modelId": model}, SHAPE)
                assert not report.has_errors(), report.generate_report()
                checked += 1
    print(f"botocore agrees with the signatures and shapes of {checked} requests")


if __name__ == "__main__":
    main()
