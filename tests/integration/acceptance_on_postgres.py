"""Runs modules of ../shared/acceptance with every daemon on PostgreSQL: FOLDER URL MODULE..."""

import functools
import subprocess
import sys
import unittest

from postgres import new_schema

folder, url, *modules = sys.argv[1:]
sys.path.insert(0, folder)

import harness  # noqa: E402 (that of the folder)

schema_for = functools.cache(lambda _file: new_schema(url))
start_process = subprocess.Popen
call = harness.Client.call


def start_on_postgres(command, **options):
    if "--db" in command:
        at = command.index("--db") + 1
        command[at] = schema_for(command[at])
    return start_process(command, **options)


def call_when_leading(client, method, path, body=None):
    """On PostgreSQL a daemon is alive before it leads."""
    return call(client, method, "/readyz" if path == "/healthz" else path, body)


subprocess.Popen = start_on_postgres
harness.Client.call = call_when_leading
unittest.main(module=None, argv=[sys.argv[0], *modules])
