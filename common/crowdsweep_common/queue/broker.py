"""The Redis server's address. Its password goes to that server and to child processes, and nowhere else."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode, urlsplit

from crowdsweep_common.errors import InputError
from crowdsweep_common.queue import private_fleet
from crowdsweep_common.queue.timers import Timer

if TYPE_CHECKING:  # It is imported where it is used, as most commands never meet a broker.
    import redis

BROKER_VARIABLE = "CROWDSWEEP_BROKER"
# Tells a child process that the broker is the user's own fleet, even if its Redis is being started again just then.
OWN_FLEET_VARIABLE = "CROWDSWEEP_OWN_FLEET"
LOOPBACK = "127.0.0.1"

_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
# The URL is not repeated: a mistake in it could put the password anywhere.
_BAD_URL = (
    "The broker must look like redis://[:PASSWORD@]HOST[:PORT][/DB], or rediss://... for TLS, where "
    f"{', '.join(_TLS_FILES)} may follow a question mark. Percent-encode / ? # and % in a password."
)


@dataclass(frozen=True)
class Broker:
    """Two are equal if they lead to the same database as the same user, with or without the password."""

    host: str
    port: int = 6379
    db: int = 0
    username: str = ""
    password: str = field(default="", repr=False, compare=False)
    tls: bool = False
    tls_files: dict[str, str] = field(default_factory=dict, compare=False)
    # The user's own fleet is reached through this Unix socket, and not through its port.
    socket: str | None = field(default=None, compare=False)

    @classmethod
    def parse(cls, url: str) -> "Broker":
        """The broker at a URL. That of the user's own `crowdsweep fleet` needs no password."""
        broker = _read_url(url.strip())
        if broker.host not in (LOOPBACK, "localhost") or broker.password or broker.tls:
            return broker
        key = private_fleet.key_to(broker.port, is_starting=os.environ.get(OWN_FLEET_VARIABLE) == str(broker.port))
        return broker.opened_with(key) if key else broker

    @classmethod
    def from_environment(cls) -> "Broker | None":
        url = os.environ.get(BROKER_VARIABLE)
        return cls.parse(url) if url else None

    def opened_with(self, key: private_fleet.Key) -> "Broker":
        return replace(self, password=key.password, socket=str(key.socket_for(self.port)))

    def environment(self) -> dict[str, str]:
        """The variables that lead a child process here. Unlike a command line, other users cannot read them."""
        if self.socket:
            return {BROKER_VARIABLE: self.url(), OWN_FLEET_VARIABLE: str(self.port)}
        return {BROKER_VARIABLE: self._with_files(self._address(self.password))}

    def url(self) -> str:
        """Without the password, so it may be shown and stored."""
        return self._with_files(self._address(password=""))

    def __str__(self) -> str:
        return self.url()

    def celery_url(self) -> str:
        """With the password. Celery takes the TLS options apart."""
        if self.socket:
            return f"redis+socket://{self._login(self.password)}{quote(self.socket)}?virtual_host={self.db}"
        return self._address(self.password)

    def _address(self, password: str) -> str:
        scheme = "rediss" if self.tls else "redis"
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{scheme}://{self._login(password)}{host}:{self.port}/{self.db}"

    def _login(self, password: str) -> str:
        if not (self.username or password):
            return ""
        return f"{quote(self.username, safe='')}:{quote(password, safe='')}@"

    def _with_files(self, address: str) -> str:
        if not self.tls_files:
            return address
        return f"{address}?{urlencode(self.tls_files, safe='/')}"

    @property
    def tls_options(self) -> dict[str, Any]:
        """The server's certificate and name are always verified."""
        if not self.tls:
            return {}
        return {"ssl_cert_reqs": "required", "ssl_check_hostname": True, **self.tls_files}

    def client(self) -> "redis.Redis":
        import redis

        return redis.Redis(
            host=self.host,
            port=self.port,
            unix_socket_path=self.socket,
            db=self.db,
            username=self.username or None,
            password=self.password or None,
            ssl=self.tls,
            socket_connect_timeout=Timer.CONNECT.seconds,
            socket_timeout=Timer.SOCKET.seconds,
            socket_keepalive=True,
            retry=redis.retry.Retry(redis.backoff.NoBackoff(), 0),  # Callers must learn of every outage.
            **self.tls_options,
        )

    def check(self) -> None:
        """Raise InputError, with the cause, unless Redis answers now and can carry a fleet."""
        import redis

        from crowdsweep_common.queue.requirements import unmet_requirement

        try:
            with self.client() as client:
                problem = unmet_requirement(client, self.username, self.db)
        except redis.BusyLoadingError:
            return
        except redis.AuthenticationError:
            problem = "refused the login: wrong password" if self.password else "needs a password"
            raise InputError(
                f"Redis at {self} {problem}. Give it as redis://:PASSWORD@HOST in {BROKER_VARIABLE}. "
                "If this is another user's fleet, start your own: crowdsweep fleet --port PORT --flower-port PORT"
            ) from None
        except (redis.RedisError, OSError) as error:
            raise InputError(
                f"Cannot reach the broker at {self}: {str(error).rstrip('.')}. "
                "`crowdsweep fleet` starts one on this machine."
            ) from None
        if problem:
            raise InputError(f"Redis at {self} {problem}")


def _read_url(url: str) -> Broker:
    from redis.connection import parse_url

    try:
        parts: dict[str, Any] = dict(parse_url(url))  # type: ignore[no-untyped-call]
        written = urlsplit(url)
    except ValueError:
        raise InputError(_BAD_URL) from None
    tls = written.scheme == "rediss"
    if parts.get("ssl_cert_reqs") in ("required", "CERT_REQUIRED"):  # It always is.
        del parts["ssl_cert_reqs"]
    parts.pop("connection_class", None)
    files = {name: parts.pop(name) for name in _TLS_FILES if tls and name in parts}

    # redis-py passes over these. Each is most likely a password gone astray, which would then be shown as a name.
    has_stray_text = written.fragment or not re.fullmatch(r"/?[0-9]*", written.path)
    lacks_colon = written.username and written.password is None
    has_other_options = not parts.keys() <= {"host", "port", "db", "username", "password"}
    if has_stray_text or lacks_colon or has_other_options or not written.hostname:
        raise InputError(_BAD_URL)
    return Broker(**parts, tls=tls, tls_files=files)
