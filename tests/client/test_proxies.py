"""Which addresses the client reaches through the environment's proxy. No request is sent."""

import os

import httpcore
import pytest

from genscore_client.connection import Connection


@pytest.mark.parametrize(
    ("no_proxy", "url", "is_proxied"),
    [
        ("", "http://localhost:8000", False),
        ("", "http://[::1]:8000", False),
        ("localhost,[::1]", "http://gate.example", True),
        ("localhost,fd00::/8", "http://gate.example", True),
        ("localhost,fd00::/8", "http://[fd00::7]:8000", False),
        ("fd00::/8", "http://[2001:db8::7]", True),
        ("[2001:db8::7]", "http://[2001:db8::7]:8000", False),
        ("2001:db8::7", "http://[2001:db8::7]:8000", False),
        ("[2001:db8::7]:8000", "http://[2001:db8::7]:8000", False),
        ("[2001:db8::7]:8000", "http://[2001:db8::7]:9000", True),
        ("[::1], 192.0.2.0/24", "http://192.0.2.7", False),
        ("[::1], .example", "http://gate.example", False),
        ("ate.example", "http://gate.example", True),
        ("http://gate.example", "http://gate.example", False),
        ("[::1],*", "http://gate.example", False),
        ("", "https://gate.example", False),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, url, is_proxied):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTP_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    with Connection(url, None, None, print).http as http:
        assert isinstance(http._transport_for_url(http.base_url)._pool, httpcore.HTTPProxy) == is_proxied
