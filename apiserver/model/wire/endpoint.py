"""Where an API server is, and the credentials for it."""

import ssl
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Endpoint:
    """An API server's URL, with the bearer token and the certificate authority that a client needs."""

    url: str
    token: str = field(default="", repr=False)
    authority: str = field(default="", repr=False)  # the certificate that signed the server's, as PEM

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def tls(self) -> ssl.SSLContext | None:
        """Return the TLS context for this server, or None for plain HTTP."""
        return ssl.create_default_context(cadata=self.authority or None) if self.url.startswith("https:") else None
