"""The environment's proxy for one address. httpx reads NO_PROXY too, but fails on entries such as [::1] or fd00::/8."""

import re
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass_environment  # type: ignore[attr-defined]

import httpx

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def transport_to(url: httpx.URL) -> httpx.HTTPTransport:
    """A client that is given a transport looks for no proxy itself."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    exempt = [*_LOOPBACK, *proxies.get("no", "").split(",")]
    if not proxy or any(_covers(entry, url) for entry in exempt):
        return httpx.HTTPTransport()
    return httpx.HTTPTransport(proxy=proxy if "://" in proxy else f"http://{proxy}")


def _covers(entry: str, url: httpx.URL) -> bool:
    """An entry is an address, a range of addresses, a domain or `*`."""
    entry = entry.strip().removeprefix(f"{url.scheme}://").rstrip("/")
    addresses = re.sub(r"^\[(.*)\](?!:)", r"\1", entry)
    try:
        return ip_address(url.host) in ip_network(addresses, strict=False)
    except ValueError:
        return bool(proxy_bypass_environment(url.netloc.decode(), {"no": entry}))
