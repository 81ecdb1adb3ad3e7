"""Hosts in network namespaces, joined by a bridge that the machine's own network never sees; and a slow link."""

import contextlib
import os
import queue
import socket
import subprocess
import threading
import time

import pytest


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


class Host:
    def __init__(self, namespace, number, switch):
        self.namespace = namespace
        self.address = f"10.77.0.{number}"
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


class DistantRedis(contextlib.AbstractContextManager):
    """A port on loopback that leads to `port`, with half of `round_trip` seconds added in each direction."""

    def __init__(self, port, round_trip):
        self._port = port
        self._delay = round_trip / 2
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}/0"
        _in_background(self._accept)

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        while True:
            ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
            for source, target in (ends, ends[::-1]):
                target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                under_way = queue.SimpleQueue()
                _in_background(self._read, source, under_way)
                _in_background(self._deliver, under_way, target)

    def _read(self, source, under_way):
        try:
            while data := source.recv(2**16):
                under_way.put((time.monotonic() + self._delay, data))
        finally:
            under_way.put(None)

    def _deliver(self, under_way, target):
        with target:
            for due, data in iter(under_way.get, None):
                time.sleep(max(0, due - time.monotonic()))
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


def _in_background(work, *arguments):
    def until_a_socket_closes():
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=until_a_socket_closes, daemon=True).start()
