"""The operator's commands and the console's pages, on a store of 10,000 events and of 100,000."""

import asyncio
import json
import re
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Awaitable, Callable
from functools import partial

from dev import dev
from events import invoice
from host import Site
from services import App
from tables import Figures, heading, row


async def timed(job: Callable[[], object], times: int = 1) -> float:
    """The median milliseconds. The job has a thread of its own, so that the app keeps answering."""

    def once() -> float:
        began = time.perf_counter()
        job()
        return (time.perf_counter() - began) * 1000

    return statistics.median([await asyncio.to_thread(once) for _ in range(times)])


BROWSER = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())


def fetch(url: str) -> None:
    with BROWSER.open(url) as page:
        page.read()


def command(cli: str, data: str, *words: str, given: str = "") -> str:
    line = [cli, *words, "--local", "--data", data]
    return subprocess.run(line, input=given, check=True, capture_output=True, text=True).stdout


def lines(where: Site, count: int) -> str:
    """The path of a file of that many new events."""
    path = where.folder / "events.jsonl"
    path.write_text("".join(json.dumps(json.loads(invoice(1))) + "\n" for _ in range(count)))
    return str(path)


async def scans(cli: str, where: Site, events: int) -> Figures:
    """The commands that read the whole table, on events that no destination takes."""
    async with dev(cli, where, App(), 'types = ["charge.*"]') as (_, data):
        run = partial(command, cli, data)
        jobs = {
            "`import`, with nothing to deliver": partial(run, "import", "stripe", lines(where, events)),
            "`export`": partial(run, "export"),
            "`erase --containing`, of a text that none has": partial(
                run, "erase", "--containing", "--yes", given="nobody@example.com"
            ),
            "`replay --dry-run` of them all": partial(run, "replay", "--state", "unrouted", "--dry-run"),
        }
        return {label: await timed(job) for label, job in jobs.items()}


async def lookups(cli: str, where: Site, events: int) -> Figures:
    """One event in a hundred is dead, and the rest are delivered."""
    app, figures = App(), {}
    async with dev(cli, where, app) as (_, data):
        run = partial(command, cli, data)

        async def fill(count: int) -> float:
            calls = len(app.arrivals) + count
            took = await timed(partial(run, "import", "stripe", lines(where, count)))
            await app.until(calls)
            return took

        app.status = 410
        figures["`import`"] = await fill(events // 100)
        app.status = 200
        figures["`import`"] += await fill(events - events // 100)

        dead = json.loads(run("events", "list", "--state", "dead", "--json"))["events"][0]
        for label, words in (
            ("`status`", "status"),
            ("`events list --state dead`", "events list --state dead"),
            ("`events list --type`, of a type that none has", "events list --type charge.refunded"),
            ("`events show`", f"events show {dead['id']}"),
        ):
            figures[label] = await timed(partial(run, *words.split()), times=5)

        line = [cli, "console", "--local", "--data", data]
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as console:
            assert console.stdout
            try:
                ((origin, entrance),) = re.findall(r"(http://[\d.:]+)(\S+)", console.stdout.readline())
                fetch(origin + entrance)
                for label, path in (
                    ("The console's overview", "/"),
                    ("Its list of events", "/events"),
                    ("Its page of one event", f"/events/{dead['key']}"),
                ):
                    figures[label] = await timed(partial(fetch, origin + path), times=5)
            finally:
                console.kill()
    return figures


async def report(measure: Callable[[str, Site, int], Awaitable[Figures]], cli: str, where: Site) -> None:
    small, large = [await measure(cli, where, events) for events in (10_000, 100_000)]
    heading("Time, ms", "10,000 events", "100,000 events")
    for label in small:
        row(label, small[label], large[label])
