"""Hosts in network namespaces, joined by a bridge that the machine's own network never sees."""

import contextlib
import os
import subprocess

import pytest


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


class Host:
    def __init__(self, namespace, number, switch):
        self.namespace, self.address = namespace, f"10.77.0.{number}"
        self.prefix = ["ip", "netns", "exec", namespace]
        self._port = ["-n", switch, "link", "set", f"port{number}"]
        ip("-n", switch, "link", "add", f"port{number}", "type", "veth", "peer", "name", "eth0", "netns", namespace)
        ip("-n", namespace, "address", "add", f"{self.address}/24", "dev", "eth0")
        ip("-n", namespace, "link", "set", "eth0", "up")
        ip("-n", namespace, "link", "set", "lo", "up")
        self.connect()

    def connect(self):
        ip(*self._port, "master", "bridge0", "up")

    def cut_off(self):
        """The link stays up, but leads nowhere: every packet is dropped in silence."""
        ip(*self._port, "nomaster")


@contextlib.contextmanager
def hosts(count):
    with contextlib.ExitStack() as stack:
        switch, *names = (f"crowdsweep-{os.getpid()}-{number}" for number in range(count + 1))
        try:
            for name in (switch, *names):
                ip("netns", "add", name)
                stack.callback(ip, "netns", "delete", name)
            ip("-n", switch, "link", "add", "bridge0", "up", "type", "bridge")
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("network namespaces cannot be made here")
        yield [Host(name, number, switch) for number, name in enumerate(names, 1)]
