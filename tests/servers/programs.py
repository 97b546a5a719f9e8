"""Starting real servers on loopback. A missing one is a failure: `make test-servers` installs them all."""

import json
import os
import socket
import subprocess
import tempfile
import urllib.parse
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.rig import eventually

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def installed(name):
    assert "SERVERS" in os.environ, "run these tests with `make test-servers`"
    home = Path(os.environ["SERVERS"])
    found = [
        path for folder in (".", "llama/bin", "tools/bin", "debian/usr/bin") if (path := home / folder / name).is_file()
    ]
    assert found, f"{name} is not under {home}; `make test-servers` installs it"
    return found[0]


def chat_templates():
    """The paths of real models' chat templates, by name."""
    return {path.stem: path for path in sorted(installed("templates/.complete").parent.glob("*.jinja"))}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def get(url, **query):
    """The body as JSON, or None if the server is not ready."""
    with suppress(OSError), _direct.open(f"{url}?{urllib.parse.urlencode(query)}", timeout=10) as response:
        return json.load(response)
    return None


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(*command, ready, env=None):
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env={**os.environ, **(env or {})})
        try:
            eventually(lambda: process.poll() is not None or ready(), 120)
            assert process.poll() is None, "it exited"
            yield process
        except BaseException:
            log.seek(0)
            print(log.read()[-4000:].decode(errors="replace"))
            raise
        finally:
            process.kill()
            process.wait()


@contextmanager
def jaeger():
    """Yields the URL of its query service, and the environment that makes the demo export to it.

    This build of Jaeger has no OTLP receiver, so spans go in as Zipkin's JSON.
    """
    listeners = ["admin.http", "collector.grpc-server", "collector.http-server", "collector.zipkin", "http-server"]
    listeners += ["query.grpc-server", "query.http-server"]
    flags = [f"{name}.host-port" for name in listeners]
    flags += [f"processor.{name}.server-host-port" for name in ("jaeger-binary", "jaeger-compact", "zipkin-compact")]
    addresses = {flag: f"127.0.0.1:{free_port()}" for flag in flags}
    url = f"http://{addresses['query.http-server.host-port']}"
    arguments = [f"--{flag}={address}" for flag, address in addresses.items()]
    with running(installed("jaeger-all-in-one"), *arguments, ready=lambda: get(f"{url}/api/services")):
        endpoint = f"http://{addresses['collector.zipkin.host-port']}/api/v2/spans"
        yield url, {"OTEL_TRACES_EXPORTER": "zipkin_json", "OTEL_EXPORTER_ZIPKIN_ENDPOINT": endpoint}
