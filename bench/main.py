"""Runs the benchmarks on built binaries. `bench/run` builds them first."""

import argparse
import asyncio
from pathlib import Path

import cost
import features
import ingest
import processor
import store
import tenants
import trouble
from host import site


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cli", required=True, help="the `hooklatch` binary")
    parser.add_argument("--functions", required=True, help="the folder of NAME/bootstrap")
    parser.add_argument("--baseline", required=True, help="the usual Rust ingest")
    parser.add_argument("suites", nargs="*", help="the suites to run; by default, all")
    parser.add_argument("--scenario", action="append", default=[], help="of the suite `stack`; by default, all")
    parser.add_argument("--bodies", type=Path, help="a folder of Stripe's real events, for the suite `cost`")
    args = parser.parse_args()
    paths = (f"{args.functions}/{name}/bootstrap" for name in ("ingest", "processor", "sweeper"))
    built = cost.Functions(args.cli, *paths)

    suites = {
        "ingest": lambda where: ingest.compare(built.ingest, args.baseline, where),
        "processor": lambda where: processor.compare(built.ingest, built.processor, where),
        "stack": lambda where: trouble.report(built, where, args.scenario),
        "cost": lambda where: cost.report(built, where, args.bodies),
        "requests": lambda where: features.requests(built, where),
        "largest": lambda where: features.largest_body(built, where),
        "growth": lambda where: features.growth(built, where),
        "store": lambda where: store.report(store.lookups, built.cli, where),
        "scans": lambda where: store.report(store.scans, built.cli, where),
        "tenants": lambda where: tenants.compare(built.cli, built.ingest, where),
    }
    if unknown := set(args.suites) - set(suites):
        parser.error(f"there is no suite {unknown.pop()}; choose from: {', '.join(suites)}")
    for name in args.suites or suites:
        with site() as where:
            await suites[name](where)


if __name__ == "__main__":
    asyncio.run(main())
