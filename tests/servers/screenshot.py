"""Makes docs/jaeger.png: one of the demo's repaired calls, in real Jaeger, as headless Chromium shows it.

Run `make screenshot`, with `chromium` on the path.
"""

import asyncio
import base64
import itertools
import json
import os
import shutil
import tempfile

import aiohttp

from tests.servers.programs import free_port, get, jaeger, running
from tests.support.processes import ROOT, python
from tests.support.rig import eventually

WIDTH = 1000
# Opens the span, and then its tags.
CLICKS = (".span-name", ".AccordianKeyValues--header")
SCROLL_TO_OURS = """(
    [...element.querySelectorAll("tr")].find(row => row.textContent.startsWith("otel_reasoning.")).scrollIntoView(),
    element.getBoundingClientRect().bottom
)"""
_QUIET = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
_QUIET += ["--disable-component-update", "--disable-sync", "--hide-scrollbars"]


async def picture(debugger, page):
    numbers = itertools.count()
    async with aiohttp.ClientSession() as session, session.ws_connect(debugger, max_msg_size=0) as browser:

        async def command(method, **parameters):
            await browser.send_json({"id": (number := next(numbers)), "method": method, "params": parameters})
            while (message := await browser.receive_json(timeout=60)).get("id") != number:
                pass
            return message["result"]

        async def once_there(selector, then):
            script = f"(element => element && {then})(document.querySelector('{selector}'))"
            for _ in range(300):
                if value := (await command("Runtime.evaluate", expression=script))["result"].get("value"):
                    return value
                await asyncio.sleep(0.1)
            raise TimeoutError(f"Jaeger's page has no {selector}")

        await command("Emulation.setDeviceMetricsOverride", width=WIDTH, height=1600, deviceScaleFactor=1, mobile=False)
        await command("Page.navigate", url=page)
        for selector in CLICKS:
            await once_there(selector, "(element.click(), true)")
        await asyncio.sleep(1)
        bottom = await once_there(".KeyValueTable", SCROLL_TO_OURS)
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": bottom + 8, "scale": 1}
        return base64.b64decode((await command("Page.captureScreenshot", clip=clip))["data"])


def main():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "chromium is not on the path"
    with jaeger() as (url, environment), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        python("-m", "otel_reasoning", "demo", env=environment)
        query = {"service": "otel-reasoning-demo", "tags": json.dumps({"otel_reasoning.has.paired_tool_calls": "true"})}
        eventually(lambda: get(f"{url}/api/traces", **query)["data"])
        page = (
            f"{url}/trace/{get(f'{url}/api/traces', **query)['data'][0]['traceID']}?uiEmbed=v0&uiTimelineHideMinimap=1"
        )
        port, as_root = free_port(), ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        flags = [*_QUIET, *as_root, f"--user-data-dir={profile}", f"--remote-debugging-port={port}", "about:blank"]
        with running(chromium, *flags, ready=lambda: get(f"http://127.0.0.1:{port}/json")):
            (tab,) = (each for each in get(f"http://127.0.0.1:{port}/json") if each["type"] == "page")
            (ROOT / "docs/jaeger.png").write_bytes(asyncio.run(picture(tab["webSocketDebuggerUrl"], page)))


if __name__ == "__main__":
    main()
