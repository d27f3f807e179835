"""Talk to a service on loopback as no HTTP client would."""

import json
import resource
import socket
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=60)


@contextmanager
def connections(port, count, sent=b""):
    """That many, each of which has sent these bytes and then stays silent."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, count + 1000)), hard))
    with ExitStack() as stack:
        opened = []
        for _ in range(count):
            opened.append(stack.enter_context(connect(port)))
            opened[-1].sendall(sent)
        yield opened


def head(route, length, *headers):
    lines = [f"POST {route} HTTP/1.1", "Host: localhost", f"Content-Length: {length}", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def answer(connection):
    """Its status and its problem."""
    response = HTTPResponse(connection)
    response.begin()
    assert response.headers["content-type"] == "application/problem+json"
    return response.status, json.loads(response.read())
