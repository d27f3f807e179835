"""`genscore worker`."""


def worker() -> None:
    """Run evaluations from a shared database's queue, without serving HTTP."""
    from genscore_api import server

    server.work()
