"""Answer with HTML that can apply and run only what genscore itself put there."""

import base64
import hashlib
from collections.abc import Sequence

from fastapi.responses import HTMLResponse

from genscore.render import STYLESHEET


def page_response(
    html: str, status: int = 200, *, styles: Sequence[str] = (), scripts: Sequence[str] = ()
) -> HTMLResponse:
    """`styles` and `scripts` are the exact texts of the page's inline elements, apart from the report's stylesheet."""
    policy = {
        "default-src": "'none'",
        "style-src": _hashes([STYLESHEET, *styles]),
        **({"script-src": _hashes(scripts), "connect-src": "'self'"} if scripts else {}),
        "img-src": "data:",
        "form-action": "'self'",
        "base-uri": "'none'",
        "frame-ancestors": "'none'",
    }
    headers = {
        "Content-Security-Policy": "; ".join(f"{directive} {sources}" for directive, sources in policy.items()),
        # Under no-referrer a form's Origin is null, which cannot be told from another site's.
        "Referrer-Policy": "same-origin",
    }
    return HTMLResponse(html, status, headers)


def _hashes(texts: Sequence[str]) -> str:
    return " ".join(f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'" for text in texts)
