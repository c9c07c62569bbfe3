"""Put the data, the script's modules and the installed libraries into one file."""

import base64
import json
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any


def page_of(data: dict[str, Any]) -> str:
    from plotly.offline import get_plotlyjs

    own = files(__package__)
    # A module in a data URL has no folder, so the import map knows each by its bare name.
    modules = {
        file.name: file.read_text("utf-8").replace(' from "./', ' from "')
        for file in (own / "script").iterdir()
        if file.name.endswith(".js")
    }
    modules["datatables"] = _datatables()
    imports = {name: _url(modules[name]) for name in sorted(modules)}
    return Template((own / "page.html").read_text("utf-8")).substitute(
        style=(own / "page.css").read_text("utf-8"),
        data=json.dumps(data, allow_nan=False).replace("<", "\\u003c"),
        imports=json.dumps({"imports": imports}),
        plotly=get_plotlyjs(),
    )


def _datatables() -> str:
    """Importing itables would import pandas and Polars, so only its file is read."""
    bundle = distribution("itables").locate_file("itables/html/dt_bundle.js")
    return Path(str(bundle)).read_text("utf-8")


def _url(module: str) -> str:
    return f"data:text/javascript;base64,{base64.b64encode(module.encode()).decode()}"
