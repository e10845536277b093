"""How long a decision takes in `berth replay`, as the fleet grows and in the index's worst case."""

import csv
import tempfile
from pathlib import Path

from common.replays import (
    HOSTS,
    Outcome,
    replay,
    require_data,
    trace_file,
    write_csv,
)
from common.report import print_goal, print_table

HOST_COUNT = 1213
LARGEST_COPIES = 83  # just over 100,000 hosts
SHOWN = ["mean", "p50", "p99", "p999", "max"]


def microseconds(outcome: Outcome, figure: str = "mean") -> float:
    return float(outcome[f"decision_ns_{figure}"]) / 1000


class Cases:
    def __init__(self) -> None:
        self.rows: list[list[str]] = []

    def run(self, policy: str, case: str, tasks: Path, copies: int, *flags: object) -> Outcome:
        """The median of several runs where they are short."""
        repeats = 5 if copies == 1 and "--no-index" not in flags else 1
        outcomes = [
            replay(HOSTS, tasks, policy, "--copies", copies, *flags)[policy] for _ in range(repeats)
        ]
        outcome = sorted(outcomes, key=microseconds)[repeats // 2]
        counts = [f"{HOST_COUNT * copies:,}", f"{outcome['decisions']:,}"]
        times = [f"{microseconds(outcome, figure):,.1f}" for figure in SHOWN]
        self.rows.append([f"`{policy}`, {case}", *counts, *times])
        return outcome


def write_unique_shapes(folder: Path, count: int) -> Path:
    """The default trace, over and over, with memory that no two tasks have in common."""
    with trace_file("default").open() as file:
        tasks = list(csv.DictReader(file))
    repeats: dict[str, int] = {}
    rows = []
    for number in range(count):
        task = tasks[number % len(tasks)]
        repeats[task["memory_mib"]] = extra = repeats.get(task["memory_mib"], 0) + 1
        rows.append(task | {"memory_mib": int(task["memory_mib"]) + extra})
    return write_csv(folder / f"unique-{count}.csv", rows)


def main() -> None:
    require_data()
    cases, default, load = Cases(), trace_file("default"), ("--load", 1.3)
    binpack = cases.run("binpack", "default trace", default, 1, *load)
    binpack_10 = cases.run("binpack", "default trace", default, 10, *load)
    cases.run("binpack", "plain scan", default, 1, *load, "--no-index")
    cases.run(
        "binpack", "plain scan, start of the filling", default, 10, "--load", 0.01, "--no-index"
    )
    pack = cases.run("pack", "default trace", default, 1, *load)
    cases.run("pack", "default trace", default, 10, *load)
    largest = cases.run("pack", "default trace", default, LARGEST_COPIES, *load)
    cases.run("pack", "gpuspec33 trace", trace_file("gpuspec33"), 1, *load)
    cases.run("pack", "departures", default, 1, "--departures", 30000)
    cases.run("pack", "plain scan", default, 1, *load, "--no-index")
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 3):
            tasks = write_unique_shapes(Path(folder), 10800 * copies)
            cases.run("pack", "every request a new shape", tasks, copies)

    title = "Microseconds to choose, book in memory and learn, filling the fleet to 130% load."
    headings = ["case", "hosts", "decisions", "mean", "median", "p99", "p99.9", "longest"]
    print_table(title, headings, cases.rows)
    for policy, small, large, most, size in (
        ("binpack", binpack, binpack_10, 10, "ten times the fleet"),
        ("pack", pack, largest, 20, "100,000 hosts"),
    ):
        mean, ratio = microseconds(small), microseconds(large) / microseconds(small)
        print_goal(f"`{policy}` under {most} µs at 1,213 hosts", f"{mean:.1f} µs", mean < most)
        print_goal(f"At most 3 times that at {size}", f"{ratio:.1f} times", ratio <= 3)
    tail = max(microseconds(pack, "p999"), microseconds(largest, "p999")) / 1000
    print_goal("`pack` under 5 ms at p99.9", f"{tail:.1f} ms", tail < 5)


if __name__ == "__main__":
    main()
