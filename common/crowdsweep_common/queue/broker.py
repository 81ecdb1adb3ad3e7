"""The Redis server's address. Its password goes to Redis and to child processes, and nowhere else."""

import os
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from crowdsweep_common.errors import InputError
from crowdsweep_common.queue.timers import Timer

if TYPE_CHECKING:
    import redis

BROKER_VARIABLE = "CROWDSWEEP_BROKER"

_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
# The URL is not repeated: a mistake in it could put the password anywhere.
_BAD_URL = (
    "The broker must look like redis://[:PASSWORD@]HOST[:PORT][/DB], or rediss://... for TLS, where "
    f"{', '.join(_TLS_FILES)} may follow a question mark. Percent-encode / ? # and % in a password."
)


@dataclass(frozen=True)
class Broker:
    host: str
    port: int = 6379
    db: int = 0
    username: str = ""
    # Left out of comparisons, so that a stored address equals the same address with its password.
    password: str = field(default="", repr=False, compare=False)
    tls: bool = False
    query: str = field(default="", compare=False)

    @classmethod
    def parse(cls, url: str) -> "Broker":
        try:
            parts = urlsplit(url.strip())
            port = parts.port or 6379
        except ValueError:
            raise InputError(_BAD_URL) from None
        tls, options = parts.scheme == "rediss", dict(parse_qsl(parts.query))
        if options.get("ssl_cert_reqs") in ("required", "CERT_REQUIRED"):  # It always is.
            del options["ssl_cert_reqs"]
        if (
            parts.scheme not in ("redis", "rediss")
            or not parts.hostname
            or parts.fragment
            or not re.fullmatch(r"/?[0-9]*", parts.path)
            or not options.keys() <= set(_TLS_FILES if tls else ())
            or (parts.username and parts.password is None)  # Most likely a password without its colon.
        ):
            raise InputError(_BAD_URL)
        username, password = unquote(parts.username or ""), unquote(parts.password or "")
        return cls(parts.hostname, port, int(parts.path.strip("/") or 0), username, password, tls, parts.query)

    @classmethod
    def from_environment(cls) -> "Broker | None":
        url = os.environ.get(BROKER_VARIABLE)
        return cls.parse(url) if url else None

    def url(self, *, with_password: bool = False, with_query: bool = True) -> str:
        password = self.password if with_password else ""
        login = f"{quote(self.username, '')}:{quote(password, '')}@" if self.username or password else ""
        host = f"[{self.host}]" if ":" in self.host else self.host
        query = f"?{self.query}" if self.query and with_query else ""
        return f"{'rediss' if self.tls else 'redis'}://{login}{host}:{self.port}/{self.db}{query}"

    def __str__(self) -> str:
        return self.url()

    @property
    def tls_options(self) -> dict[str, Any]:
        """The server's certificate and name are always verified."""
        if not self.tls:
            return {}
        files = {name: path for name, path in parse_qsl(self.query) if name in _TLS_FILES}
        return {"ssl_cert_reqs": "required", "ssl_check_hostname": True, **files}

    def client(self) -> "redis.Redis":
        import redis  # A sweep in this process is spared the import.

        return redis.Redis(
            host=self.host,
            port=self.port,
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
                if problem := unmet_requirement(client, self.username, self.db):
                    raise InputError(f"Redis at {self} {problem}")
        except redis.BusyLoadingError:
            pass
        except redis.AuthenticationError:
            problem = "refused the login: wrong password" if self.password else "needs a password"
            raise InputError(
                f"Redis at {self} {problem}. Give it as redis://:PASSWORD@HOST in {BROKER_VARIABLE} or --broker."
            ) from None
        except (redis.RedisError, OSError) as error:
            raise InputError(
                f"Cannot reach the broker at {self}: {str(error).rstrip('.')}. "
                "`crowdsweep fleet` starts one on this machine."
            ) from None
