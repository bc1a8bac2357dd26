"""HTTP/1.1 on httptools' parser. A framework's objects for each request would take a fifth of the API server's time."""

from apiserver.http.protocol.connection import accepting
from apiserver.http.protocol.messages import STREAMED, HttpRequest, HttpResponse

__all__ = ["STREAMED", "HttpRequest", "HttpResponse", "accepting"]
