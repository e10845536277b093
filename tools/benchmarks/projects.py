"""What the web page's Projects view costs after a year of many projects, and whom it holds up."""

import http.client
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from common.programs import daemon

from web import call

PROJECTS, DAYS, RUNS = 3000, 365, 5
CALLS = {
    "a page of projects": "/ui/data/projects?limit=20",
    "30 days by project": "/ui/data/card-hours?days=30",
    "365 days by project": "/ui/data/card-hours?days=365",
    "365 days of one project": "/ui/data/card-hours?days=365&project=p7",
    "`/v1/usage`, for comparison": "/v1/usage",
}


def write_history(folder: Path) -> None:
    """Every project has used cards on every day."""
    with daemon(folder, ""):
        pass
    today = int(time.time()) // 86400
    rows = (
        (day, f"p{project}", "H100", 3600 * (1 + (day + project) % 7))
        for day in range(today - DAYS, today)
        for project in range(PROJECTS)
    )
    with closing(sqlite3.connect(folder / "berth.db")) as database, database:
        database.executemany("INSERT INTO usage VALUES (?, ?, ?, ?)", rows)


def measure(port: int, path: str) -> tuple[float, float, int]:
    """Its milliseconds, the longest wait of another client meanwhile, and its bytes."""
    line, other = (http.client.HTTPConnection("127.0.0.1", port) for _ in range(2))
    with closing(line), closing(other), ThreadPoolExecutor(1) as pool:
        pending, longest_ms = pool.submit(call, line, path), 0.0
        while not pending.done():
            longest_ms = max(longest_ms, call(other, "/healthz")[1])
            time.sleep(0.001)
    answer, ms = pending.result()
    return ms, longest_ms, len(answer)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        write_history(Path(name))
        with daemon(Path(name), "") as (_, port):
            print(f"| {PROJECTS:,} projects, {DAYS} days | KiB | ms | others wait, ms |")
            print("|---|---:|---:|---:|")
            for what, path in CALLS.items():
                ms, waited_ms, size = sorted(measure(port, path) for _ in range(RUNS))[RUNS // 2]
                print(f"| {what} | {size / 1024:,.0f} | {ms:,.0f} | {waited_ms:,.0f} |")


if __name__ == "__main__":
    main()
