"""Bedrock, Vertex and Foundry on loopback: their paths, credentials and wire formats, before the scripted model."""

import base64
import json
import re
import secrets
import struct
import zlib
from urllib.parse import parse_qs, unquote

import httpx2

from workers.testing.server import Server

CLOUD_VARIABLES = ("AWS_", "GOOGLE_", "CLOUDSDK_", "CLOUD_ML_", "GCE_", "AZURE_", "IDENTITY_", "MSI_", "ANTHROPIC_")


class Refusal(Exception):
    """A status and a message, which each cloud sends in its own shape."""


class Cloud:
    """One provider's endpoint. `variables` lead a worker to it, and to no metadata address."""

    def __init__(self, name, model, folder):
        self.name, self._model, self.ids = name, model, []
        self.secret, self._token = (f"made-up-{secrets.token_hex(16)}" for _ in range(2))
        self._server = Server(self._answer)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        self.file = folder / "credentials-of-the-cloud.json"
        self.variables = {
            "GREENLOOP_PROVIDER": name,
            # Whatever a library would ask of any other host comes here too, and is refused.
            **dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), self.url),
            **dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(folder / "none"),
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "none"),
            "NO_GCE_CHECK": "true",
            "GCE_METADATA_HOST": self.url.removeprefix("http://"),
            "GCE_METADATA_IP": self.url.removeprefix("http://"),
            "CLOUDSDK_CONFIG": str(folder / "none"),
            "AZURE_POD_IDENTITY_AUTHORITY_HOST": self.url,
        } | getattr(self, f"_{name}_variables")()

    def environment(self, base):
        return {name: value for name, value in base.items() if not name.startswith(CLOUD_VARIABLES)} | self.variables

    def close(self):
        self._server.stop()

    def _bedrock_variables(self):
        keys = {"AWS_ACCESS_KEY_ID": "MADEUPKEYID", "AWS_SECRET_ACCESS_KEY": self.secret}
        return keys | {"AWS_REGION": "eu-west-1", "ANTHROPIC_BEDROCK_BASE_URL": self.url}

    def _vertex_variables(self):
        from cryptography.hazmat.primitives import serialization as formats
        from cryptography.hazmat.primitives.asymmetric import rsa

        key = rsa.generate_private_key(65537, 2048)
        pem = key.private_bytes(formats.Encoding.PEM, formats.PrivateFormat.PKCS8, formats.NoEncryption()).decode()
        account = {"type": "service_account", "client_email": "worker@example.invalid", "project_id": "shop"}
        account |= {"private_key": pem, "private_key_id": self.secret, "token_uri": f"{self.url}/token"}
        self.file.write_text(json.dumps(account))
        return {
            "GOOGLE_APPLICATION_CREDENTIALS": str(self.file),
            "CLOUD_ML_REGION": "europe-west1",
            "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
            "ANTHROPIC_VERTEX_BASE_URL": f"{self.url}/v1",
        }

    def _foundry_variables(self):
        return {"ANTHROPIC_FOUNDRY_API_KEY": self.secret, "ANTHROPIC_FOUNDRY_BASE_URL": f"{self.url}/anthropic/"}

    def entra_variables(self):
        """A managed identity as App Service gives it, whose tokens come from this server, in place of a key."""
        return {
            "ANTHROPIC_FOUNDRY_API_KEY": "",
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
            "IDENTITY_ENDPOINT": f"{self.url}/token",
            "IDENTITY_HEADER": self.secret,
        }

    def _answer(self, exchange):
        if exchange.path.startswith("/token"):
            return self._give_a_token(exchange)
        try:
            body = json.loads(exchange.payload)
            id, name = getattr(self, f"_read_{self.name}")(exchange, body)
            self.ids.append(id)
            self._forward(exchange, body | {"model": name, "stream": True})
        except Refusal as refusal:
            status, message = refusal.args
            shapes = {
                "bedrock": {"message": message},
                "vertex": [{"error": {"code": status, "message": message}}],
                "foundry": {"error": {"code": str(status), "message": message}},
            }
            exchange.send_json(shapes[self.name], status)
        return None

    def _give_a_token(self, exchange):
        if "assertion" in parse_qs(exchange.payload.decode()) or exchange.headers["x-identity-header"] == self.secret:
            exchange.send_json({"access_token": self._token, "expires_in": 3600, "expires_on": 2**33})
        else:
            exchange.send_json({"error": "invalid_grant"}, 400)

    def _read_bedrock(self, exchange, body):
        if not self._is_signed(exchange):
            raise Refusal(403, "The request signature we calculated does not match the signature you provided.")
        path = re.fullmatch(r"/model/([^/]+)/invoke-with-response-stream", exchange.path)
        found = path and re.fullmatch(r"(eu|global)\.anthropic\.(claude-.+?)(-v1(:0)?)?", unquote(path[1]))
        if not found:
            raise Refusal(400, "The provided model identifier is invalid.")
        body.pop("anthropic_version")
        if any(not beta.startswith("interleaved-thinking") for beta in body.pop("anthropic_beta", ())):
            raise Refusal(400, "invalid beta flag")
        for name in body.keys() & {"cache_control", "model", "stream"}:
            raise Refusal(400, f"{name}: Extra inputs are not permitted")
        return found[0], found[2]

    def _is_signed(self, exchange):
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        names, signature = re.search(r"SignedHeaders=(.+), Signature=(.+)", exchange.headers["authorization"]).groups()
        headers = {name: exchange.headers[name] for name in names.split(";")}
        request = AWSRequest("POST", self.url + exchange.path, headers, exchange.payload)
        request.context["timestamp"] = headers["x-amz-date"]
        signer = SigV4Auth(Credentials("MADEUPKEYID", self.secret), "bedrock", "eu-west-1")
        return signature == signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)

    def _read_vertex(self, exchange, body):
        if exchange.headers["authorization"] != f"Bearer {self._token}":
            raise Refusal(401, "Request had invalid authentication credentials.")
        place = "/v1/projects/shop/locations/europe-west1/publishers/anthropic/models/"
        if not (found := re.fullmatch(f"{place}(.+):streamRawPredict", unquote(exchange.path))) or "model" in body:
            raise Refusal(404, "Publisher Model was not found.")
        body.pop("anthropic_version")
        return found[1], found[1].replace("@", "-")

    def _read_foundry(self, exchange, body):
        if exchange.headers["api-key"] != self.secret and exchange.headers["authorization"] != f"Bearer {self._token}":
            raise Refusal(401, "Access denied due to invalid subscription key or wrong API endpoint.")
        if exchange.path != "/anthropic/v1/messages":
            raise Refusal(404, "Resource not found")
        return body["model"], body["model"]

    def _forward(self, exchange, body):
        headers = {name: value for name, value in exchange.headers.items() if name.startswith("x-greenloop-")}
        headers["x-api-key"] = self._model.key
        answer = httpx2.post(f"{self._model.url}/v1/messages", json=body, headers=headers, trust_env=False, timeout=60)
        if answer.status_code != 200:
            raise Refusal(answer.status_code, answer.json()["error"]["message"])
        if self.name != "bedrock":
            return exchange.send_events([answer.content])
        data = b"".join(map(_frame, re.findall(rb"^data: (.*)", answer.content, re.MULTILINE)))
        exchange.send_response(200)
        exchange.send_header("content-type", "application/vnd.amazon.eventstream")
        exchange.send_header("content-length", str(len(data)))
        exchange.end_headers()
        return exchange.wfile.write(data)


def _frame(event):
    """One event in AWS's binary event stream. An error becomes Bedrock's own exception."""
    if error := json.loads(event).get("error"):
        fields = {":message-type": "exception", ":exception-type": "throttlingException"}
        payload = {"message": error["message"]}
    else:
        fields = {":message-type": "event", ":event-type": "chunk"}
        payload = {"bytes": base64.b64encode(event).decode()}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in (fields | {":content-type": "application/json"}).items()
    )
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + data
    return message + struct.pack(">I", zlib.crc32(message))
