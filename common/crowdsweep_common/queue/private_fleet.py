"""How the owner of a `crowdsweep fleet` gets into its Redis, while the machine's other users do not.

That Redis demands a password, which is kept in the owner's home. Any user can listen on a port once it is free, so the
password is never sent to one. It goes only through a Unix socket, in a folder that no one but the owner can enter.
"""

import os
import secrets
import socket
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

OWNER_ONLY = 0o700


class Key(msgspec.Struct, frozen=True):
    """One for all of a user's fleets. It lasts, so that sweeps and workers outlive a fleet's restart."""

    password: str
    # Among the temporary files, since a home may be on the network, or have too long a path for a socket.
    folder: str

    def socket_for(self, port: int) -> Path:
        return Path(self.folder, f"{port}.sock")


def key_file() -> Path:
    return Path("~/.crowdsweep/fleet-key.json").expanduser()


def is_private(folder: Path) -> bool:
    """Whether it is this user's own folder, and closed to all others."""
    if not hasattr(os, "getuid"):
        return False
    status = folder.lstat()
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077


def stored_key() -> Key | None:
    try:
        return msgspec.json.decode(key_file().read_bytes(), type=Key)
    except (OSError, RuntimeError, msgspec.DecodeError):  # RuntimeError: the user has no home.
        return None


def make_key() -> Key:
    """The stored key if its folder is still the user's to have, or else a new one."""
    key = stored_key()
    if key:
        with suppress(OSError):
            Path(key.folder).mkdir(OWNER_ONLY, exist_ok=True)
            if is_private(Path(key.folder)):
                return key
    key = Key(secrets.token_hex(24), tempfile.mkdtemp(prefix="crowdsweep-"))
    key_file().parent.mkdir(OWNER_ONLY, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=key_file().parent, delete=False) as file:  # Only its owner can read it.
        file.write(msgspec.json.encode(key))
    Path(file.name).replace(key_file())
    return key


def is_running(key: Key, port: int) -> bool:
    """Whether the Redis of one of this user's fleets has this port now."""
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.connect(str(key.socket_for(port)))
    except OSError:
        return False
    return True


def key_to(port: int, *, is_starting: bool = False) -> Key | None:
    """The key, if this user has a fleet on this port. One that `is_starting` need not answer yet."""
    key = stored_key()
    with suppress(OSError):
        if key and is_private(Path(key.folder)) and (is_starting or is_running(key, port)):
            return key
    return None
