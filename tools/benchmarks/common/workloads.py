"""Generated fleets and tasks that are unlike the Alibaba trace."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]

# How many, GPUs, model, GiB of each GPU, cores, GiB of memory.
MIXED_HOSTS = [
    (60, 4, "T4", 16, 48, 192),
    (50, 2, "L4", 24, 32, 128),
    (40, 4, "L40S", 48, 64, 512),
    (40, 8, "H100", 80, 128, 1024),
]
UNIFORM_HOSTS = [(100, 8, "A100", 80, 96, 768), (50, 4, "A100", 80, 64, 256)]


def hosts_of(kinds: list[tuple[int, int, str, int, int, int]], sharing: str) -> list[Row]:
    return [
        {"name": f"{model}x{gpus}-{number}", "gpus": gpus, "model": model, "sharing": sharing}
        | {"gpu_memory_gib": gpu_gib, "cpus": cores, "memory_gib": memory_gib}
        for count, gpus, model, gpu_gib, cores, memory_gib in kinds
        for number in range(count)
    ]


def whole_cards(draw: random.Random, _progress: float) -> Row:
    """Virtual machines of 1 to 8 cards, some with a minimum of card memory."""
    gpus = draw.choices([1, 2, 4, 8], [60, 22, 13, 5])[0]
    return {
        "gpus": gpus,
        "sharing": "exclusive",
        "min_memory_gib": draw.choices([0, 20, 40, 70], [45, 20, 20, 15])[0],
        "cpus": gpus * draw.choice([4, 8, 12, 16, 20]),
        "memory_gib": gpus * draw.choice([16, 32, 48, 96]),
    }


def mib_shares(draw: random.Random, _progress: float) -> Row:
    """Models of any size from 1 to 75 GiB."""
    mib = min(max(round(draw.lognormvariate(9.3, 0.9)), 1024), 76800)
    cores = 1 + mib // 8192 + draw.randrange(3)
    return {"gpus": 1, "gpu_memory_mib": mib, "cpus": cores, "memory_gib": 4 * cores}


def even_shares(draw: random.Random, _progress: float) -> Row:
    """Every percentage is as likely, and nothing is said of CPU or memory."""
    return {"gpus": 1, "gpu_milli": 10 * draw.randint(5, 95)}


def shifting_mix(draw: random.Random, progress: float) -> Row:
    """Small shares, then large ones that need much host memory, then training jobs."""
    if progress < 0.6:
        gpus, milli, cores, gib = 1, draw.choice([100, 150, 250, 400]), draw.randint(1, 4), 12
    elif progress < 0.92:
        gpus, milli, cores, gib = 1, draw.choice([550, 600, 750]), draw.randint(4, 12), 72
    else:
        gpus = draw.choice([1, 2, 4, 8])
        milli, cores, gib = 1000, 10 * gpus, 56 * gpus
    return {"gpus": gpus, "gpu_milli": milli, "cpus": cores, "memory_gib": gib}


@dataclass
class Workload:
    name: str
    hosts: list[Row]
    draw_task: Callable[[random.Random, float], Row]
    task_count: int
    flags: tuple[str, ...] = ()

    def tasks(self, seed: int) -> list[Row]:
        draw = random.Random(seed)
        return [
            {"name": f"task-{number}"} | self.draw_task(draw, number / self.task_count)
            for number in range(self.task_count)
        ]


WORKLOADS = [
    Workload("whole cards, mixed sizes", hosts_of(MIXED_HOSTS, "exclusive"), whole_cards, 600),
    Workload("MiB shares, mixed sizes", hosts_of(MIXED_HOSTS, "hami"), mib_shares, 3000),
    Workload("any percentage, no CPU", hosts_of(UNIFORM_HOSTS, "hami"), even_shares, 3000),
    Workload(
        "a mix that shifts", hosts_of(UNIFORM_HOSTS, "hami"), shifting_mix, 2200, ("--in-order",)
    ),
]
