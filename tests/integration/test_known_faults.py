"""Faults of other schedulers that take several clients, a restart or an import to show."""

import json
import unittest
from concurrent.futures import ThreadPoolExecutor

from harness import DaemonCase, gpu_host


def shares(*sizes):
    entries = [{"sharing": "hami", "memory_mib": size} for size in sizes]
    return {"share_cards": True, "devices": entries}


class KnownFaults(DaemonCase):
    def place(self, name, request):
        return self.api.send("PUT", f"/v1/allocations/{name}", request).status

    def place_at_once(self, sizes):
        def place(number):
            path = f"/v1/allocations/vm{number}"
            return self.daemon.client().send("PUT", path, shares(sizes[number]))

        with ThreadPoolExecutor(len(sizes)) as pool:
            return list(pool.map(place, range(len(sizes))))

    def test_simultaneous_shares_do_not_overfill_the_last_card(self):
        self.api.put("/v1/hosts/a", gpu_host(8, 24576, "hami"))
        whole = {"count": 7, "sharing": "hami", "memory_percent": 100, "cores_percent": 100}
        self.api.put("/v1/allocations/others", {"devices": [whole]})
        for _ in range(5):
            replies = self.place_at_once([12288] * 3)
            self.assertEqual(sorted(reply.status for reply in replies), [201, 201, 409])
            for number in range(3):
                self.api.send("DELETE", f"/v1/allocations/vm{number}")

    def test_simultaneous_shares_get_their_own_sizes(self):
        self.api.put("/v1/hosts/a", gpu_host(2, 24576, "hami"))
        sizes = [24576, 600]
        for number, reply in enumerate(self.place_at_once(sizes)):
            for record in (reply.json, self.api.get(f"/v1/allocations/vm{number}")):
                card = record["placements"][0]["devices"][0]
                self.assertEqual(card["memory_mib"], sizes[number])

    def test_two_containers_are_two_sharers_after_a_restart(self):
        host = gpu_host(1, sharing="hami")
        host["devices"][0]["slots"] = 3
        self.api.put("/v1/hosts/a", host)
        self.assertEqual(self.place("first", shares(100, 100)), 201)
        self.daemon.restart(kill=True)
        self.assertEqual(self.place("second", shares(100, 100)), 409)
        self.assertEqual(self.place("third", shares(100)), 201)

    def test_a_nodes_memory_label_is_in_mib(self):
        labels = {"count": "1", "product": "Tesla-T4", "memory": "15360"}
        labels = {f"nvidia.com/gpu.{key}": value for key, value in labels.items()}
        nodes = self.scratch_folder() / "nodes.json"
        nodes.write_text(json.dumps({"items": [{"metadata": {"name": "a", "labels": labels}}]}))
        self.daemon.berth("import", "--format", "kube-nodes", "--sharing", "hami", nodes)
        self.assertEqual(self.place("larger", shares(15361)), 409)
        self.assertEqual(self.place("whole", shares(15360)), 201)


if __name__ == "__main__":
    unittest.main()
