"""Runs the commands of docs/operations.md in order."""

import os
import re
import subprocess
import unittest

from harness import BIN, FIXTURES, ROOT, DaemonCase, environment
from test_cli_operations import domain


class OperationsPage(DaemonCase):
    def setUp(self):
        super().setUp()
        self.daemon.berth("import", FIXTURES / "import/hosts.json")
        self.folder = self.scratch_folder()
        (self.folder / "domains").mkdir()
        for name, bus in (("web-1", "0x17"), ("web-2", "0x65")):
            (self.folder / f"domains/{name}.xml").write_text(domain(name, bus))

    def shell(self, command):
        path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        return subprocess.run(
            ["bash", "-c", command],
            cwd=self.folder,
            env=environment({"BERTH_SERVER": self.daemon.url, "PATH": path}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def test_every_command_ends_as_the_page_says(self):
        commands = re.findall(r"^\$ (.*)", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)
        self.assertGreater(len(commands), 20)
        for command in commands:
            done = self.shell(command)
            expected = 3 if command.endswith("# exit status 3") else 0
            self.assertEqual(done.returncode, expected, f"{command}\n{done.stdout}")


if __name__ == "__main__":
    unittest.main()
