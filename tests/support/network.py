"""Hosts in network namespaces, joined by a bridge that the machine's own network never sees."""

import contextlib
import os
import shutil
import subprocess


def run(*command, stdin=None):
    subprocess.run([str(word) for word in command], input=stdin, text=True, check=True, capture_output=True)


def can_make_hosts():
    probe = ["unshare", "--net", "nft", "add", "table", "inet", "probe"]
    tools = all(map(shutil.which, ("ip", "nft", "unshare")))
    return tools and not subprocess.run(probe, capture_output=True).returncode


class Host:
    def __init__(self, namespace, address):
        self.namespace, self.address = namespace, address
        self.prefix = ["ip", "netns", "exec", namespace]

    def cut_off(self):
        """Drop every packet in silence, as a pulled cable does."""
        chains = (
            f"chain {hook} {{ type filter hook {hook} priority 0; policy drop; }}\n" for hook in ("input", "output")
        )
        run(*self.prefix, "nft", "-f", "-", stdin=f"table inet cut {{\n{''.join(chains)}}}\n")

    def reconnect(self):
        run(*self.prefix, "nft", "delete", "table", "inet", "cut")


@contextlib.contextmanager
def hosts(count):
    with contextlib.ExitStack() as stack:
        switch, *names = (f"crowdsweep-{os.getpid()}-{number}" for number in range(count + 1))
        for name in (switch, *names):
            run("ip", "netns", "add", name)
            stack.callback(run, "ip", "netns", "delete", name)
        run("ip", "-n", switch, "link", "add", "bridge0", "up", "type", "bridge")
        made = [Host(name, f"10.77.0.{number}") for number, name in enumerate(names, 1)]
        for number, host in enumerate(made):
            port = f"port{number}"
            run("ip", "-n", switch, "link", "add", port, "type", "veth", "peer", "eth0", "netns", host.namespace)
            run("ip", "-n", switch, "link", "set", port, "master", "bridge0", "up")
            run("ip", "-n", host.namespace, "address", "add", f"{host.address}/24", "dev", "eth0")
            run("ip", "-n", host.namespace, "link", "set", "eth0", "up")
        yield made
