"""What can be tried of Windows without it."""

import ast
import os
import signal
import sys

import pytest

from tests.support.studies import CHECKOUT, tables_of

POSIX_MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios"}
POSIX_NAMES = {
    os: "fchmod fork getuid geteuid killpg mkfifo O_NONBLOCK pread sched_getaffinity setsid statvfs sysconf uname",
    signal: "alarm pthread_sigmask setitimer SIG_BLOCK SIGALRM SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1",
}


@pytest.mark.parametrize("command", ["fleet", "worker", "flower"])
def test_the_services_point_to_wsl_or_compose(cli, monkeypatch, command):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        message = cli(command, status=2).err
    assert message == f"Error: `crowdsweep {command}` does not run on Windows itself: use WSL, or Docker Compose.\n"


def test_only_the_services_name_anything_posix_without_asking_whether_it_is_there():
    names = {name for listed in POSIX_NAMES.values() for name in listed.split()}
    found = {}
    for file in (file for package in ("common", "producer") for file in (CHECKOUT / package).rglob("*.py")):
        text, used = file.read_text(), set()
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in ("os", "signal"):
                used |= {node.attr} & names
            elif isinstance(node, ast.Import | ast.ImportFrom):
                used |= {getattr(node, "module", None), *(each.name for each in node.names)} & (POSIX_MODULES | names)
        if used and not any(f', "{name}")' in text for name in used):
            found[file.name] = used
    assert list(found) == ["services.py"], found


def test_a_sweep_needs_none_of_them(cli, small_sweep, out, undisturbed, monkeypatch):
    for module, listed in POSIX_NAMES.items():
        for name in listed.split():
            if name not in ("fchmod", "O_NONBLOCK"):  # filelock has chosen its POSIX form already.
                monkeypatch.delattr(module, name, raising=False)
    cli(*small_sweep)
    assert tables_of(out) == undisturbed
