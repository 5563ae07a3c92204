#!/usr/bin/env python3
"""Times the page of --html in Chromium, with no GPU: its load, and a frame of each gesture.

The figures are the CPU time of the page's main thread, so other work on the machine hardly counts.
A frame is smooth within 16.7 ms.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measuring import row, table

FRAMES = 40
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


class Page:
    """One tab, through the DevTools protocol on two pipes."""

    def __init__(self, requests: int, replies: int) -> None:
        self.requests, self.replies = requests, replies
        self.unread = b""
        self.count = 0
        self.session: dict[str, str] = {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        self.call("Performance.enable", timeDomain="threadTicks")
        self.call("Page.enable")

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.unread:
            if not (more := os.read(self.replies, 1 << 20)):
                raise SystemExit("the browser has ended")
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return dict(json.loads(message))

    def call(self, method: str, **params: object) -> dict[str, Any]:
        self.count += 1
        request = {"id": self.count, "method": method, "params": params, **self.session}
        os.write(self.requests, json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.count:
            pass
        if "error" in reply or "exceptionDetails" in reply["result"]:
            raise SystemExit(f"{method}: {reply}")
        return dict(reply["result"])

    def run(self, script: str) -> None:
        self.call("Runtime.evaluate", expression=f"{script}; {NEXT_FRAME}", awaitPromise=True)

    def load(self, path: Path) -> None:
        self.call("Page.navigate", url=path.resolve().as_uri())
        while self.receive().get("method") != "Page.loadEventFired":
            pass
        self.run("")

    def milliseconds(self) -> float:
        metrics = self.call("Performance.getMetrics")["metrics"]
        return 1000 * float(next(m["value"] for m in metrics if m["name"] == "TaskDuration"))


@contextmanager
def browser(program: str) -> Iterator[Page]:
    requests, replies = os.pipe(), os.pipe()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        process = subprocess.Popen(
            [
                *("sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program),
                *("--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"),
                *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
                *("--no-proxy-server", "--window-size=1440,1000", f"--user-data-dir={profile}"),
            ],
            stdin=requests[0],
            stdout=replies[1],
        )
        os.close(replies[1])
        try:
            yield Page(requests[1], replies[0])
        finally:
            process.terminate()
            process.wait()


GESTURES = {
    "zoom": "zoom(700, 400, {i} % 2 ? 1.05 : 0.95, {i} % 2 ? 1.05 : 0.95)",
    "pan": "{i} || zoomMiddle(0.5); pan({i} % 2 ? 9 : -9, 0)",
    "hover": "{i} || showAll(); view.pointer = {{x: 30 * {i}, y: 400}}; schedule(drawOverlay)",
    "scroll": "byId('table').scrollTop += 400",
    "search": "byId('search').value = {i}; schedule(search)",
    "sort": "byId('search').value = ''; {i} || search(); sortBy(columns[{i} % columns.length])",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--browser", default="chromium")
    arguments = parser.parse_args()
    table("Page", "load", *GESTURES)
    for path in arguments.pages:
        with browser(arguments.browser) as page:
            page.load(path)
            cells = [f"{page.milliseconds():.0f}"]
            for script in GESTURES.values():
                times = []
                for i in range(FRAMES):
                    before = page.milliseconds()
                    page.run(script.format(i=i))
                    times.append(page.milliseconds() - before)
                cells.append(f"{sorted(times)[FRAMES // 2]:.1f}")
            row(path.name, *cells)


if __name__ == "__main__":
    main()
