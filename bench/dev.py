"""`hooklatch dev` under load."""

import asyncio
import contextlib
import json
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

from events import APP_SECRET, SOURCE_SECRET, configuration, invoice, signed
from host import Site, listening
from services import App, Client

SECRETS = {"HOOKLATCH_SOURCE_SECRET_STRIPE": SOURCE_SECRET, "HOOKLATCH_DESTINATION_SECRET_APP": APP_SECRET}


@contextlib.asynccontextmanager
async def dev(cli: str, where: Site, app: App, settings: str = "") -> AsyncIterator[tuple[str, str]]:
    """Yields the URL and the data folder of a new `hooklatch dev`. `settings` are the destination's."""
    async with listening(app.serve) as address:
        where.config.write_text(configuration(address) + settings)
        with tempfile.TemporaryDirectory() as data:
            command = [cli, "dev", "--port", "0", "--data", data]
            with subprocess.Popen(command, cwd=where.folder, env=SECRETS, stdout=subprocess.DEVNULL) as child:
                try:
                    contact = Path(data, "dev.json")
                    async with asyncio.timeout(30):
                        while not contact.exists():
                            await asyncio.sleep(0.001)
                    yield f"http://{json.loads(contact.read_text())['webhooks']}", data
                finally:
                    child.kill()


async def send(url: str, bodies: list[str]) -> None:
    async def sender(share: list[str]) -> None:
        async with Client.to(url) as client:
            for body in share:
                status, _ = await client.post("/hooks/stripe", signed(body), body.encode())
                if status != 200:
                    raise SystemExit(f"dev answered {status}")

    await asyncio.gather(*(sender(bodies[n::8]) for n in range(8)))


async def loading(cli: str, where: Site, events: int, invoice_id: str | None = None) -> float:
    """Milliseconds from starting `dev` until the app has that many events."""
    app, bodies = App(), [invoice(3, invoice_id) for _ in range(events)]
    began = time.perf_counter()
    async with dev(cli, where, app) as (url, _):
        await send(url, bodies)
        return (await app.until(events) - began) * 1000


async def retrying(cli: str, where: Site, events: int) -> float:
    """Milliseconds from `retry --dead` until the app has that many dead events again."""
    app = App()
    app.status = 410
    async with dev(cli, where, app) as (url, data):
        await send(url, [invoice(3) for _ in range(events)])
        await app.until(events)
        await asyncio.sleep(2)
        app.status, began = 200, time.perf_counter()
        retry = await asyncio.create_subprocess_exec(
            cli, "retry", "--dead", "--yes", "--local", "--data", data, stdout=subprocess.DEVNULL
        )
        ended = await app.until(2 * events)
        await retry.wait()
        return (ended - began) * 1000
