"""`genscore capacity`."""

from genscore_api.cli.flags import Json, Model, Server, Token, option_flags, read_options


@option_flags(["tree_rule"])
def capacity(model: Model, server: Server = None, token: Token = None, json: Json = False, **flags: str | None) -> None:
    """Count a model's Memory Equivalent Capacity, layer by layer."""
    from genscore import sandbox

    options = read_options(flags)
    sandbox.warm_up()

    from genscore_api.cli import runners, terminal

    with runners.runner(server, token) as runner:
        counted = runner.capacity(runner.find({"model": model}), options)
    if json:
        terminal.show_json(counted)
    else:
        terminal.show_capacity(counted)
