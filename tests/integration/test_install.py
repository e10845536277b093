"""What `cmake --install` and the Debian packages deliver, tried in scratch folders."""

import gzip
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import harness
from harness import BIN, Case, run

BUILD = BIN.parent
CACHE = (BUILD / "CMakeCache.txt").read_text()
SERVICES = {"berthd": "berthd.ini", "berth-agent": "agent.ini"}
EXAMPLE_PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(Example C)
find_package(Berth 0.1 REQUIRED)
add_executable(rank_hosts rank_hosts.c)
target_link_libraries(rank_hosts PRIVATE Berth::berth)
"""

plain_build = unittest.skipIf("BERTH_SANITIZE:BOOL=ON" in CACHE, "a sanitizer build is not shipped")


def needs(*programs):
    absent = [program for program in programs if not shutil.which(program)]
    return unittest.skipIf(absent, f"{', '.join(absent)} is not installed")


def output(*command, **variables):
    env = harness.environment({name: str(value) for name, value in variables.items()})
    done = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True)
    if done.returncode:
        raise AssertionError(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def listed(pattern, *command):
    """What the lines of a program's help begin with."""
    text = run(*command, "--help").stdout.partition("\nExamples:")[0]
    return re.findall(f"^  ({pattern})", text, re.MULTILINE)


def verbs():
    return listed("[a-z][a-z-]*", "berth")


def flags(*command):
    return listed("--[a-z0-9-]+", *command)


class Delivery:
    """The tests that both ways of installing must pass. `deliver` returns the prefix."""

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="berth-test-")
        cls.addClassCleanup(scratch.cleanup)
        cls.root = Path(scratch.name)
        cls.prefix = cls.deliver()
        cls.libdir = next(cls.prefix.rglob("libberth.so")).parent
        cls.shared = cls.prefix / "share" / "berth"
        programs = mock.patch.object(harness, "BIN", cls.prefix / "bin")
        programs.start()
        cls.addClassCleanup(programs.stop)

    def test_the_programs_place_a_vm(self):
        daemon = self.start_daemon(config=(self.shared / "berthd.ini").read_text())
        self.assertEqual(daemon.process.args[0], str(self.prefix / "bin" / "berthd"))
        config = self.scratch_folder() / "agent.ini"
        config.write_text(
            (self.shared / "agent.ini").read_text()
            + "[discovery]\nenabled = no\nlibvirt = no\n"
            + "[device gpu0]\nmodel = A100\nmemory = 80GiB\n"
        )
        run("berth-agent", "--config", config, "--server", daemon.url, "--name", "h1", "--once")
        daemon.berth("place", "vm-1", "--gpus", 1, "--min-memory", "40GiB")
        [placement] = daemon.api.get("/v1/allocations/vm-1")["placements"]
        self.assertEqual((placement["host"], placement["devices"][0]["id"]), ("h1", "gpu0"))

    @needs("helm")
    def test_the_chart_is_whole(self):
        chart, image = self.shared / "kubernetes", "image.repository=registry.invalid/berth"
        rendered = output("helm", "template", chart, "--set", image, KUBECONFIG=os.devnull)
        self.assertEqual(rendered.count("kind: Deployment"), 2)
        self.assertIn("pods/binding", rendered)

    def test_the_hook_is_installed_switched_off(self):
        self.assertFalse((self.root / "etc" / "libvirt").exists())
        script = (self.shared / "hooks" / "libvirt").read_text()
        self.assertIn(f'"{self.final_prefix}/bin/berth-agent" hook libvirt "$@"', script)
        switch = (self.prefix / "bin" / "berth-libvirt-hook").read_text()
        self.assertIn(f'"{self.final_prefix}/share/berth/hooks/libvirt"', switch)

    def test_the_example_builds_with_pkg_config(self):
        found = output(
            "pkg-config", "--cflags", "--libs", "berth", PKG_CONFIG_PATH=self.libdir / "pkgconfig"
        )
        program = self.scratch_folder() / "rank_hosts"
        output("cc", self.shared / "examples" / "rank_hosts.c", *shlex.split(found), "-o", program)
        self.assertIn("b: gpu0 and gpu1", output(program, LD_LIBRARY_PATH=self.libdir))
        self.assertIn("[libberth.so.0]", output("readelf", "--dynamic", program))

    def test_the_library_exports_the_functions_of_its_header_and_nothing_else(self):
        header = (self.prefix / "include/berth/berth.h").read_text()
        declared = re.findall(r"(?m)^(?!typedef)\w[\w *]*\b(berth_\w+)\(", header)
        symbols = output("nm", "--dynamic", "--defined-only", self.libdir / "libberth.so")
        self.assertCountEqual([line.split()[-1] for line in symbols.splitlines()], declared)

    def test_the_example_builds_with_cmake(self):
        folder = self.scratch_folder()
        shutil.copy(self.shared / "examples" / "rank_hosts.c", folder)
        (folder / "CMakeLists.txt").write_text(EXAMPLE_PROJECT)
        output("cmake", "-S", folder, "-B", folder, f"-DCMAKE_PREFIX_PATH={self.prefix}")
        output("cmake", "--build", folder)
        self.assertIn("b: gpu0 and gpu1", output(folder / "rank_hosts"))

    def test_the_units_name_the_installed_programs_and_not_the_staging_folder(self):
        for program, config in SERVICES.items():
            unit = (self.prefix / f"lib/systemd/system/{program}.service").read_text()
            start = f'ExecStart="{self.final_prefix}/bin/{program}" --config /etc/berth/{config}\n'
            self.assertIn(start, unit)


@plain_build
class FromSource(Delivery, Case):
    @classmethod
    def deliver(cls):
        # The list of a real installation is what uninstalls it, and may belong to root.
        manifest = BUILD / "install_manifest.txt"
        if manifest.exists():
            cls.addClassCleanup(manifest.rename(manifest.with_suffix(".kept")).replace, manifest)
        cls.final_prefix = cls.root / "prefix"
        output("cmake", "--install", BUILD, "--prefix", cls.final_prefix)
        return cls.final_prefix

    def test_nothing_is_written_outside_the_prefix(self):
        stage = self.scratch_folder()
        output("cmake", "--install", BUILD, "--prefix", "/opt/berth", DESTDIR=stage)
        self.assertEqual([path.name for path in stage.iterdir()], ["opt"])

    def test_every_setting_that_a_sample_suggests_is_accepted(self):
        def enabled(name):
            path = self.scratch_folder() / name
            text = re.sub(r"^#(?=\S)", "", (self.shared / name).read_text(), flags=re.MULTILINE)
            path.write_text(text)
            return path

        run("berthd", "--config", enabled("berthd.ini"), "--routes")
        listing = "uuid, name, memory.total [MiB]\nGPU-1, NVIDIA L4, 23034 MiB\n"
        arguments = ["--config", enabled("agent.ini"), "--print", "--nvidia-smi-csv", "-"]
        self.assertIn('"hami"', run("berth-agent", *arguments, stdin=listing).stdout)

    def test_the_hook_is_switched_beside_the_sites_own(self):
        hooks, tools = self.scratch_folder(), self.scratch_folder()
        (hooks / "qemu").write_text("the site's")
        (tools / "systemctl").write_text('#!/bin/sh\n[ "$1" != reload ] || echo "$*"\n')
        (tools / "systemctl").chmod(0o755)

        def switch(word):
            program, search = self.prefix / "bin/berth-libvirt-hook", os.environ["PATH"]
            return output(program, word, LIBVIRT_HOOKS=hooks, PATH=f"{tools}:{search}")

        self.assertEqual(switch("status"), "The hook is off.\n")
        for _ in range(2):
            self.assertEqual(switch("on"), "reload libvirtd.service\nThe hook is on.\n")
        self.assertEqual(switch("status"), "The hook is on.\n")
        self.assertFalse((hooks / "qemu.d/zz-berth").is_symlink())
        switch("off")
        self.assertEqual([path.name for path in hooks.rglob("*") if path.is_file()], ["qemu"])
        self.assertEqual((hooks / "qemu").read_text(), "the site's")

    def test_only_the_agents_refusal_of_a_start_fails_the_hook(self):
        folder = self.scratch_folder()
        agent, hook = folder / "berth-agent", folder / "hook"
        script = (self.shared / "hooks/libvirt").read_text()
        hook.write_text(script.replace(str(self.prefix / "bin"), str(folder)))

        def failing():
            operations = "prepare restore migrate start started reconnect attach stopped release"
            calls = [["/bin/sh", hook, "-vm", each, "begin", "-"] for each in operations.split()]
            ends = [subprocess.run(call, env={}, capture_output=True) for call in calls]
            return [end.args[3] for end in ends if end.returncode]

        self.assertEqual(failing(), [])  # as after `apt remove`
        for end, expected in {
            "exit 0": [],
            "kill -KILL $$": [],
            "exit 2": [],  # as an agent does that has no hook
            "exit 1": ["prepare", "restore", "migrate"],
        }.items():
            agent.write_text(f"#!/bin/sh\n{end}\n")
            agent.chmod(0o755)
            self.assertEqual(failing(), expected, end)

    @needs("systemd-analyze")
    def test_the_timer_is_valid(self):
        units = [self.prefix / f"lib/systemd/system/berth-expire.{k}" for k in ("service", "timer")]
        verify = ["systemd-analyze", "verify", "--man=no", *units]
        done = subprocess.run(verify, capture_output=True, text=True, check=True)
        self.assertNotIn("berth-expire", done.stderr)

    @needs("systemd-analyze")
    def test_the_units_are_valid_and_confined(self):
        for program, most_exposure in ("berthd", 20), ("berth-agent", 40):
            unit = self.prefix / f"lib/systemd/system/{program}.service"
            verify = ["systemd-analyze", "verify", "--man=no", unit]
            done = subprocess.run(verify, capture_output=True, text=True, check=True)
            self.assertNotIn(unit.name, done.stderr)  # an unknown key is only a warning
            output(
                "systemd-analyze", "security", "--offline=yes", f"--threshold={most_exposure}", unit
            )

    @unittest.skipIf("HELP2MAN-NOTFOUND" in CACHE, "the build found no help2man")
    def test_each_program_and_verb_has_a_man_page_with_all_its_flags(self):
        commands = [["berth"], *(["berth", verb] for verb in verbs())]
        commands += [[program] for program in SERVICES] + [["berth-agent", "hook"]]
        self.assertTrue((self.prefix / "share/man/man8/berth-libvirt-hook.8.gz").is_file())
        self.assertIn(["berth", "remove-host"], commands)
        for command in commands:
            [path] = self.prefix.glob(f"share/man/man?/{'-'.join(command)}.?.gz")
            page = gzip.decompress(path.read_bytes()).decode().replace("\\-", "-")
            items = re.findall(r"^\.[TH]P\n\\fB(--[a-z0-9-]+)", page, re.MULTILINE)
            self.assertEqual(items, flags(*command), command)

    def complete(self, line):
        """The words that Tab offers at the end of the line; "files" stands for file names."""
        script = """source "$1"; compopt() { echo files; }
                    COMP_LINE=$2 COMP_POINT=${#2}; _berth "${2%% *}" "${2##*[ =]}"
                    echo "${COMPREPLY[@]}" """
        path = self.prefix / "share/bash-completion/completions" / line.split()[0]
        search = f"{self.prefix}/bin:{os.environ['PATH']}"
        return output("bash", "-c", script, "bash", path, line, PATH=search).split()

    def test_completion_follows_the_help(self):
        modes = ["exclusive", "unlimited", "hami", "mig"]
        for line, expected in {
            "berth ": verbs(),
            "berth pla": ["place", "plan"],
            "berth --server http://a:1 --json pla": ["place", "plan"],
            "berth --server=http://a:1 pla": ["place", "plan"],
            "berth --": flags("berth"),
            "berth place vm-1 --": flags("berth", "place"),
            "berth place ": [],
            "berth place vm-1 --gpus ": [],
            "berth place vm-1 --sharing ": [*modes, "vgpu"],
            "berth place vm-1 --locality=n": ["numa", "nvlink"],
            "berth place vm-1 --request ": ["files"],
            "berth import --sharing ": modes,
            "berth import --print ": ["files"],
            "berth token ": ["list", "create", "revoke"],
            "berth token create ": [],
            "berth rule ": [
                "files",
                "list",
                "get",
                "show",
                "set",
                "remove",
                "export",
                "apply",
                "eval",
            ],
            "berth rule set small --host ": [],
            "berth no-such-verb --": [],
            "berthd ": flags("berthd"),
            "berthd --db=": ["files"],
            "berth-agent --sharing ": [*modes, "vgpu"],
            "berth-agent ": ["hook"],
            "berth-agent hook ": ["libvirt", "proxmox"],
        }.items():
            with self.subTest(line):
                self.assertEqual(self.complete(line), expected)


@plain_build
@needs("cpack", "dpkg-shlibdeps", "file")
class FromPackages(Delivery, Case):
    final_prefix = "/usr"

    @classmethod
    def deliver(cls):
        output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", cls.root / "packages")
        cls.packages = {path.name.split("_")[0]: path for path in cls.root.glob("packages/*.deb")}
        for name, path in cls.packages.items():
            output("dpkg-deb", "--extract", path, cls.root)
            output("dpkg-deb", "--control", path, cls.root / name)
        return cls.root / "usr"

    def depends(self, package):
        return output("dpkg-deb", "--field", self.packages[package], "Depends")

    def test_each_file_is_in_one_package(self):
        self.assertCountEqual(self.packages, ["berth", "libberth0", "libberth-dev", *SERVICES])
        listings = [output("dpkg-deb", "--contents", path) for path in self.packages.values()]
        files = [line.split()[5] for line in "".join(listings).splitlines() if line[0] != "d"]
        self.assertCountEqual(files, set(files))

    @needs("lintian")
    def test_lintian_finds_no_error(self):
        output("lintian", "--no-cfg", "--fail-on=error", *self.packages.values())

    def test_only_the_server_depends_on_a_database_library(self):
        for package in self.packages:
            found = re.findall("libsqlite3|libpq", self.depends(package))
            self.assertCountEqual(found, ["libsqlite3", "libpq"] if package == "berthd" else [])
        self.assertIn("libcurl", self.depends("berth-agent"))
        self.assertNotIn("berth", self.depends("berth-agent"))
        self.assertRegex(self.depends("libberth0"), r"^libc6 \([^)]*\), libpcre2-8-0 \([^)]*\)$")

    def test_an_upgrade_keeps_the_edited_settings(self):
        for package, config in SERVICES.items():
            conffiles = (self.root / package / "conffiles").read_text()
            self.assertEqual(conffiles, f"/etc/berth/{config}\n")
            self.assertTrue((self.root / "etc" / "berth" / config).is_file())

    def actions(self, package, script, *arguments):
        """The commands that a maintainer script would run under systemd. None of them is run."""
        stubs = """command_not_found_handle() { echo "$*" >&3; }
                   [() { [[ $* == '-d /run/systemd/system ]' ]] || builtin [ "$@"; }
                   exec 3>&1 >/dev/null; PATH=/nonexistent; source "$0" """
        return output("bash", "-c", stubs, self.root / package / script, *arguments)

    def test_an_install_starts_nothing_and_an_upgrade_restarts_what_runs(self):
        for package in SERVICES:
            self.assertNotRegex(self.actions(package, "postinst", "configure", ""), "start|enable")
            self.assertEqual(self.actions(package, "prerm", "upgrade", "9"), "")
            upgrade = self.actions(package, "postinst", "configure", "0.0.1")
            self.assertRegex(upgrade, f"daemon-reload\n.* try-restart {package}.service\n")

    def test_removal_stops_the_service_and_a_purge_keeps_the_database(self):
        for package in SERVICES:
            self.assertIn(f"stop {package}.service", self.actions(package, "prerm", "remove"))
            self.assertEqual(self.actions(package, "postrm", "remove"), "systemctl daemon-reload\n")
        self.assertEqual(
            self.actions("berthd", "postrm", "purge"), "deb-systemd-helper purge berthd.service\n"
        )
        removed = re.findall("^rm .*", self.actions("berth-agent", "postrm", "purge"), re.MULTILINE)
        self.assertEqual(
            removed, ["rm -rf /var/lib/berth-agent /etc/libvirt/hooks/qemu.d/zz-berth"]
        )
