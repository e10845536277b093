"""Runs `berth replay` for the benchmarks."""

import csv
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common.programs import BIN

DATA = Path("../shared/data/alibaba-2023")
HOSTS = DATA / "openb_node_list_gpu_node.csv"

Outcome = dict[str, Any]


def require_data() -> None:
    if not DATA.is_dir():
        sys.exit(f"this benchmark needs the Alibaba 2023 trace in {DATA}")


def trace_file(name: str) -> Path:
    return DATA / f"openb_pod_list_{name}.csv"


def replay(hosts: Path, tasks: Path, policies: str, *flags: object) -> dict[str, Outcome]:
    """Each policy's outcome, by its name."""
    command = [BIN / "berth", "replay", "--json", "--hosts", hosts, "--tasks", tasks]
    output = subprocess.check_output(
        [str(word) for word in [*command, "--policy", policies, *flags]]
    )
    return {outcome["policy"]: outcome for outcome in json.loads(output)["policies"]}


def write_csv(path: Path, rows: Sequence[dict[str, Any]]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path
