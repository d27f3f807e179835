"""The limits on a connection, on a real uvicorn but with few connections and short times."""

import asyncio
import socket
import threading
import time
from contextlib import suppress

import pytest
import uvicorn

from genscore_api.connections import MOST_HEAD_BYTES, MOST_HEADERS, MOST_PIPELINED, Connection
from tests.support.service import eventually
from tests.support.sockets import answer, connect, connections, head

HEAD = head("/", 1)
ROOM = 3


class Hasty(Connection):
    header_seconds = 0.3
    unread_seconds = 1


class Crowded(Connection):
    most_connections = ROOM
    stalled_seconds = 0.2


async def app(scope, receive, send):
    """/held never answers, and /long answers more than the sockets' buffers hold."""
    while (await receive()).get("more_body"):
        pass
    await (receive() if scope["path"] == "/held" else asyncio.sleep(0.5))
    is_long = scope["path"] == "/long"
    await send({"type": "http.response.start", "status": 200 if is_long else 204})
    await send({"type": "http.response.body", "body": bytes(2**25 * is_long)})


@pytest.fixture
def serving():
    started = []

    def start(protocol):
        config = uvicorn.Config(app, http=protocol, lifespan="off", log_config=None, timeout_keep_alive=60)
        server, listener = uvicorn.Server(config), socket.create_server(("127.0.0.1", 0))
        server.port = listener.getsockname()[1]
        started.append((server, threading.Thread(target=server.run, args=[[listener]])))
        started[-1][1].start()
        return server

    yield start
    for server, thread in started:
        server.should_exit = server.force_exit = True
        thread.join()


def is_closed(connection):
    with suppress(ConnectionError):
        return connection.recv(1) == b""
    return True


def is_served(port, request=HEAD + b"x"):
    with connect(port) as connection:
        connection.sendall(request)
        return connection.recv(4096).startswith(b"HTTP/1.1 204")


@pytest.mark.parametrize("sent", [b"", HEAD[:20]])
def test_a_connection_that_never_finishes_its_headers_is_closed(serving, sent):
    with connections(serving(Hasty).port, 1, sent) as (connection,):
        assert is_closed(connection)


def test_a_slow_body_and_a_slow_answer_are_spared_but_not_the_next_headers(serving):
    with connections(serving(Hasty).port, 1, HEAD) as (connection,):
        time.sleep(0.5)
        connection.sendall(b"x")
        assert connection.recv(4096).startswith(b"HTTP/1.1 204")
        connection.sendall(HEAD[:20])
        assert is_closed(connection)


@pytest.mark.parametrize(
    "sent",
    [
        head("/", 0, "X-Long: " + "a" * MOST_HEAD_BYTES),
        head("/", 0, "X-Long: " + "a" * MOST_HEAD_BYTES)[:-4],
        head("/" + "a" * MOST_HEAD_BYTES, 0),
        head("/", 0, *["a: b"] * MOST_HEADERS),
    ],
    ids=["a long header", "one that never ends", "a long address", "many headers"],
)
def test_a_head_past_the_limit_is_refused(serving, sent):
    with connections(serving(Connection).port, 1, sent) as (connection,):
        status, problem = answer(connection)
    assert (status, problem["code"]) == (431, "limit_exceeded")


def test_each_request_of_a_connection_may_come_near_the_limit(serving):
    body = bytes(4 * MOST_HEAD_BYTES)
    with connect(serving(Connection).port) as connection:
        for _ in range(2):
            connection.sendall(head("/", len(body), "X-Long: " + "a" * (MOST_HEAD_BYTES - 100)) + body)
            assert connection.recv(4096).startswith(b"HTTP/1.1 204")


@pytest.mark.parametrize(
    "sent",
    [
        b"POST / HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nTrailer: " + b"a" * 2**20,
        head("/held", 0) * (MOST_PIPELINED + 2),
    ],
    ids=["an endless trailer", "requests that do not wait for their answers"],
)
def test_what_would_pile_up_behind_an_open_request_ends_the_connection(serving, sent):
    with connect(serving(Connection).port) as connection:
        with suppress(ConnectionError):
            connection.sendall(sent)
        assert is_closed(connection)


def test_what_is_not_http_gets_a_problem(serving):
    with connections(serving(Connection).port, 1, b"\x16\x03\x01 a TLS hello") as (connection,):
        status, problem = answer(connection)
    assert (status, "http://" in problem["hint"]) == (400, True)


@pytest.mark.parametrize("sent", [b"", HEAD[:20], HEAD], ids=["idle", "half a head", "a stalled upload"])
def test_the_quietest_connection_gives_way_to_a_new_one(serving, sent):
    server = serving(Crowded)
    with connections(server.port, 1, sent) as (oldest,):
        eventually(lambda: server.server_state.connections)
        time.sleep(0.05)
        with connections(server.port, ROOM - 1, sent) as others:
            time.sleep(2 * Crowded.stalled_seconds)
            assert is_served(server.port)
            assert is_closed(oldest)
            others[0].sendall((HEAD + b"x")[len(sent) :])
            assert others[0].recv(4096).startswith(b"HTTP/1.1 204")


def test_requests_that_wait_for_their_answers_never_give_way(serving):
    server = serving(Crowded)
    with connections(server.port, ROOM, head("/held", 0)):
        eventually(lambda: len(server.server_state.tasks) == ROOM)
        time.sleep(2 * Crowded.stalled_seconds)
        with connect(server.port) as late:
            status, problem = answer(late)
        assert (status, problem["code"], len(server.server_state.tasks)) == (503, "unavailable", ROOM)
    eventually(lambda: not server.server_state.connections)
    assert is_served(server.port)


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="only Linux has the timer")
def test_a_client_that_never_reads_its_answer_is_dropped(serving):
    server = serving(Hasty)
    with connections(server.port, 1, head("/long", 0)):
        eventually(lambda: server.server_state.connections)
        assert eventually(lambda: not server.server_state.connections, 30)
