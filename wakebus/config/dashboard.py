"""The `dashboard:` section of wakebus.yaml."""

import re
from dataclasses import dataclass

DEFAULT_PORT = 8642

_ORIGIN = re.compile(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?")
_IMPLIED_PORTS = {"http": 80, "https": 443}


def _as_origin(url: str) -> str:
    """As a browser spells it: in lower case, with no default port and no slash at the end."""
    match = _ORIGIN.fullmatch(url.strip().lower())
    if not match or not 0 < (port := int(match[3] or _IMPLIED_PORTS[match[1]])) <= 65535:
        # Not quoted, since it may hold a password or a token.
        raise ValueError(
            "url must be http:// or https:// and a host, with no path or password. "
            "Write it like https://studio.example.ts.net"
        )
    return f"{match[1]}://{match[2]}" + f":{port}" * (port != _IMPLIED_PORTS[match[1]])


@dataclass(frozen=True)
class Dashboard:
    url: str | None = None  # where a proxy or tunnel serves it. With one, the listener runs it
    port: int = DEFAULT_PORT  # on 127.0.0.1

    def __post_init__(self) -> None:
        if not 0 < self.port <= 65535:
            raise ValueError("port must be from 1 to 65535")
        if self.url is not None:
            object.__setattr__(self, "url", _as_origin(self.url))
