"""`tabwright serve`."""

from importlib.util import find_spec

from tabwright.cli.arguments import Saved
from tabwright.cli.flags import with_flags
from tabwright.cli.terminal import say
from tabwright.core.errors import TabwrightError
from tabwright.options import ServeOptions


@with_flags(ServeOptions)
def serve(saved: Saved, options: ServeOptions) -> None:
    """Answer POST /predict over HTTP, until it is stopped."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise TabwrightError("Serving takes an extra. Install it with: pip install 'tabwright[serve]'")
    from tabwright.server.process import serve

    serve(saved, options, lambda url: say(f"Serving {saved} at {url}/predict. Ctrl-C stops it."))
