"""`stormtree dashboard`."""

from contextlib import suppress
from typing import Annotated

import typer

from stormtree.base.environment import LOOPBACK, load_environment, port_offset

from . import options

_PORT = 8_321


def dashboard(
    name: options.OptionalName = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65_535, help="0 takes a free one.", show_default=str(_PORT)),
    ] = None,
    env: options.Env = None,
) -> None:
    """Serve a live page on loopback, and the same figures at /metrics for Prometheus."""
    from stormtree.web.server import Dashboard

    environment = load_environment(env)
    if name is not None:
        options.open_model(name, environment)  # A misspelled name is an error, not an empty page.
    with Dashboard(environment, name, _PORT + port_offset() if port is None else port) as server:
        address = f"http://{LOOPBACK}:{server.server_address[1]}/"
        typer.echo(f"The dashboard is at {address} and its figures at {address}metrics")
        with suppress(KeyboardInterrupt):
            server.serve_forever()
