"""`genscore worker`."""


def worker() -> None:
    """Run jobs from a shared database, without serving HTTP."""
    from genscore_api import server

    server.work()
