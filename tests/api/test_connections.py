"""The deadline for a request's headers, on a real uvicorn but shortened."""

import asyncio
import socket
import threading
import time

import pytest
import uvicorn

from genscore_api.server import HeaderDeadlineProtocol

HEAD = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1\r\n\r\n"


class Hasty(HeaderDeadlineProtocol):
    header_seconds = 0.3


async def slow_app(scope, receive, send):
    await receive()
    await asyncio.sleep(0.5)
    await send({"type": "http.response.start", "status": 204})
    await send({"type": "http.response.body"})


@pytest.fixture
def connection():
    server = uvicorn.Server(
        uvicorn.Config(slow_app, http=Hasty, lifespan="off", log_config=None, timeout_keep_alive=60)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        with socket.create_connection(listener.getsockname(), timeout=20) as client:
            yield client
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize("sent", [b"", HEAD[:20]])
def test_a_connection_that_never_finishes_its_headers_is_closed(connection, sent):
    connection.sendall(sent)
    assert connection.recv(1) == b""


def test_a_slow_body_and_a_slow_answer_are_spared_but_not_the_next_headers(connection):
    connection.sendall(HEAD)
    time.sleep(0.5)
    connection.sendall(b"x")
    assert connection.recv(4096).startswith(b"HTTP/1.1 204")
    connection.sendall(HEAD[:20])
    assert connection.recv(1) == b""
