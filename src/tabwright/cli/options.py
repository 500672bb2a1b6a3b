"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tabwright.core.errors import UsageError


def option(name: str, metavar: str | None, help: str, panel: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar or " ", help=help, rich_help_panel=panel, show_default=False)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="A file, a folder of like files, a database URL, or - for standard input."
    ),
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
KeepBeside = Annotated[
    list[str] | None, option("--keep", "COL", "Keep this column beside the features, such as a key.")
]
AsJson = Annotated[bool, option("--json", None, "Print the result as JSON.")]
Tables = Annotated[
    list[str] | None, option("--with", "NAME=FILE", "A file for one of the recipe's other tables.")
]
Task = Annotated[
    str | None, option("--task", "classification|regression", "By default, found from the target.")
]
Engine = Annotated[
    str | None,
    option("--engine", "NAME", "local, streaming or spark. By default, only a large file streams.", "Engine"),
]
Master = Annotated[str | None, option("--master", "URL", "Spark's master, such as local[4].", "Engine")]


def named_tables(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise UsageError(f"--with takes NAME=FILE, such as customers=new.csv, not {pair!r}.")
    return dict(pair.split("=", 1) for pair in pairs or ())
