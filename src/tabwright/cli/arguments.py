"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(name: str, metavar: str | None, help: str, panel: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar or " ", help=help, rich_help_panel=panel, show_default=False)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="A file, a folder of similar files, a database URL, or - for standard input."
    ),
]
DataIfNeeded = Annotated[
    str | None,
    typer.Argument(
        metavar="[DATA]",
        help="A file, a folder of similar files, a database URL, or - for standard input. A "
        "forecast needs none.",
    ),
]
History = Annotated[
    str | None, option("--history", "FILE", "For a forecast: newer rows, from whose end to forecast.")
]
Overwrite = Annotated[bool, option("--overwrite", None, "Replace the output if it exists.")]
OutTable = Annotated[
    str | None, option("--out-table", "NAME", "The table to write in a database, if not that of --table.")
]
Saved = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or a saved .tabwright file.")]
Out = Annotated[
    str,
    option(
        "--out",
        "FILE",
        "A file (.csv, .tsv, .parquet, .xlsx, .jsonl, .json, .arrow), a database URL, or - for stdout.",
    ),
]
AsJson = Annotated[bool, option("--json", None, "Print the result as JSON.")]
