"""Compare an OpenCL platform with its peers, leaving no process or cache entry behind."""

import argparse
import json
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from textwrap import shorten

from benchmarks import tables
from benchmarks.catalogue import CASE_SETS
from benchmarks.chart import chart
from benchmarks.contender import CACHE_VARIABLES, Contender, RequestError
from benchmarks.figures import LIMITS, OVERHEADS
from benchmarks.options import parse_options
from benchmarks.results import Results, Row
from benchmarks.runner import Runner


def find_peers(options: argparse.Namespace) -> list[str]:
    """Name the visible platforms, other than the subject, that have the type of device."""
    with closing(Contender(options.platform, options.device, {}, options.timeout)) as scout:
        names = scout.request("platform_names")
    return [name for name in names if options.platform.lower() not in name.lower()]


def make_contender(name: str, options: argparse.Namespace, scratch: Path) -> Contender:
    """Return a platform with empty caches."""
    environment = dict.fromkeys(CACHE_VARIABLES, tempfile.mkdtemp(dir=scratch))
    environment |= {key: value for owner, key, value in options.env if owner == name}
    return Contender(name, options.device, environment, options.timeout)


def describe(contender: Contender, scratch: Path) -> str:
    """Isolate a platform, and say what its name resolved to."""
    note = "" if contender.isolate(scratch) else " (loaded beside the other platforms)"
    return f"{contender.request('describe')}{note}"


def measure(runner: Runner, selected: set[str], results: Results) -> None:
    """Add the selected rows to `results`, printing each as it comes."""

    def record(row: Row, rows: list[Row]) -> None:
        rows.append(row)
        print(tables.terminal_line(row), flush=True)
        for platform, measurement in zip(results.platforms, row.measurements, strict=True):
            if measurement.error is not None:
                print(f"    {platform}: {shorten(measurement.error, 300)}", flush=True)

    for set_name, names in CASE_SETS.items():
        for name in filter(selected.__contains__, names):
            record(runner.measure_case(name), results.case_sets.setdefault(set_name, []))
    if results.cases:
        record(results.median_builds(), results.overheads)
    for figures, rows in ((OVERHEADS, results.overheads), (LIMITS, results.limits)):
        for name in filter(selected.__contains__, figures):
            record(runner.measure_figure(name, figures[name]), rows)


def compare(options: argparse.Namespace) -> Results:
    """Start the platforms and measure them."""
    names = [options.platform, *(options.peer or find_peers(options))]
    if len(set(names)) < len(names):
        sys.exit("benchmarks: to compare a platform with itself, use two parts of its name")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="benchmarks-")))
        contenders = [
            stack.enter_context(closing(make_contender(name, options, scratch))) for name in names
        ]
        platforms = {contender.name: describe(contender, scratch) for contender in contenders}
        results = Results(platforms, options.device, options.scale)
        print(tables.terminal_heading(results), flush=True)
        runner = Runner(contenders, options.scale, options.rounds, options.warm_up)
        measure(runner, options.only, results)
    return results


def main() -> int:
    """Run the comparison and write its reports. The status is 1 if the subject failed a row."""
    options = parse_options()
    try:
        results = compare(options)
    except RequestError as error:
        sys.exit(f"benchmarks: cannot open a platform: {error}")
    print()
    for name, rows in results.case_sets.items():
        print(tables.summary_line(name, results.summarise(rows)))
    if results.failures:
        print(f"{options.platform} FAILED: {' '.join(results.failures)}")
    if options.json:
        options.json.write_text(json.dumps(results.to_json(), indent=2) + "\n")
    if options.markdown:
        options.markdown.write_text(tables.markdown(results))
    if options.chart:
        options.chart.write_text(chart(results))
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
