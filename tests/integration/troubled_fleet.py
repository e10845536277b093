"""A small fleet in which most things that can be wrong are, for tests and pictures of the page.

| host     | cards                  | what is the matter                                          |
|----------|------------------------|-------------------------------------------------------------|
| calm     | 4 A100                 | nothing: `train` holds 2, and `greedy` most of the CPU      |
| closed   | 4 A100                 | cordoned, while `legacy` holds 3                            |
| faulty   | 4 L40S                 | unhealthy under `render`, cordoned, an unknown guest, free  |
| gone     | 2 A100                 | cordoned and stale                                          |
| mixed    | an A100 and a T4       | maintenance ahead; `notebook` holds the A100                |
| promised | 2 H100                 | `urgent` waits for both, and `batch` must leave one of them |
| shared   | 2 L4 shared by memory, | `chat` has 1 GiB of one and `embed` 20 GiB of the other;    |
|          | and a T4 with 4 slots  | `ci` has a slot                                             |
| silent   | 4 A100                 | stale, while `orphan` holds 3                               |

`patient` is queued, and `finished` has been released.
"""

from datetime import UTC, datetime, timedelta

from harness import gpu_host, wait_until


def hosts():
    found = {
        "calm": gpu_host(4, zone="east", labels={"Rack": "R1"}),
        "closed": gpu_host(4, zone="east"),
        "faulty": gpu_host(4, 46068, model="NVIDIA L40S", zone="west"),
        "gone": gpu_host(2, zone="west"),
        "mixed": gpu_host(2, zone="west"),
        "promised": gpu_host(2, 81559, model="NVIDIA H100", zone="east"),
        "shared": gpu_host(3, 23034, "hami", "NVIDIA L4", zone="west"),
        "silent": gpu_host(4, zone="east"),
    }
    t4 = {"model": "Tesla T4", "memory_mib": 15360}
    found["mixed"]["devices"][1] |= t4
    found["shared"]["devices"][2] |= t4 | {"sharing": "unlimited", "slots": 4}
    return found


def place_holders(api):
    def place(name, host, project, card, **fields):
        request = {"hosts": [host], "project": project, "cpu_milli": 4000, "memory_mib": 32768}
        api.put(f"/v1/allocations/{name}", request | {"devices": [card] if card else []} | fields)

    place("finished", "calm", "vision", {"count": 1})
    api.delete("/v1/allocations/finished?reason=the+run+is+over")
    place("train", "calm", "vision", {"ids": ["gpu0", "gpu1"], "count": 2}, lease_seconds=86400)
    place("greedy", "calm", "web", None, cpu_milli=60000)
    place("legacy", "closed", "speech", {"count": 3})
    place("render", "faulty", "web", {"ids": ["gpu0"]})
    place("notebook", "mixed", "vision", {"ids": ["gpu0"]})
    place("batch", "promised", "speech", {"ids": ["gpu0"]})
    place("chat", "shared", "web", {"sharing": "hami", "memory_mib": 1024, "ids": ["gpu0"]})
    place("embed", "shared", "speech", {"sharing": "hami", "memory_mib": 20480, "ids": ["gpu1"]})
    place("ci", "shared", "web", {"sharing": "unlimited"})
    place("orphan", "silent", "speech", {"count": 3})


def add_waiters(api):
    urgent = {"devices": [{"count": 2, "models": ["H100"]}], "project": "vision", "priority": 5}
    plan = api.post("/v1/plans", urgent)
    api.post("/v1/plans/apply", {"plan": plan, "id": "urgent", "request": urgent})
    patient = {"devices": [{"count": 2, "models": ["H100"]}], "project": "web", "queue": True}
    api.put("/v1/allocations/patient", patient)


def cause_trouble(api):
    def report(host, *devices):
        api.post(f"/v1/hosts/{host}/heartbeat", {"devices": devices})

    report("calm", {"id": "gpu0", "telemetry": {"utilization_percent": 92, "temperature_c": 71}})
    report(
        "faulty",
        {"id": "gpu0", "healthy": False, "health_reason": "Xid 79"},
        {"id": "gpu2", "guests": ["stowaway"]},
    )
    api.post("/v1/hosts/faulty/cordon", {"devices": ["gpu1"], "reason": "loose cable"})
    api.post("/v1/hosts/closed/cordon", {"reason": "new fans"})
    api.post("/v1/hosts/gone/cordon", {"reason": "to be scrapped"})
    start = datetime.now(UTC) + timedelta(days=2)
    window = {"from": start.isoformat(), "until": (start + timedelta(hours=4)).isoformat()}
    api.post("/v1/hosts/mixed/cordon", window | {"reason": "firmware"})
    for name in ("gone", "silent"):
        api.put(f"/v1/hosts/{name}", hosts()[name] | {"heartbeat_ttl_seconds": 1})
    wait_until(lambda: api.get("/v1/hosts/silent")["state"] == "stale", "a host to go stale")


def build(api):
    """Takes a harness.Client of an empty server, and a second or two."""
    api.post("/v1/hosts", {"hosts": [host | {"name": name} for name, host in hosts().items()]})
    place_holders(api)
    add_waiters(api)
    cause_trouble(api)
