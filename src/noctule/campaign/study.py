"""`Study`: what a script needs to run campaigns and end with one page."""

import sys
from argparse import ArgumentParser
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from time import process_time
from types import TracebackType
from typing import Any, Self

import pandas as pd

from noctule.campaign import folder as stored
from noctule.campaign.campaign import Campaign
from noctule.campaign.cost import cpu_hours, in_words
from noctule.campaign.executors import make_executor
from noctule.campaign.progress import progress_bar
from noctule.charts.page import Page, write_frame
from noctule.model.errors import InputError, NoctuleError, SimulationError
from noctule.model.units import HOUR
from noctule.plugin.settings import flag_of


class Study:
    """The body of `python run.py --out DIR [--quick] [--workers N | --dask ADDRESS]`.

    Leaving the `with` block writes the page, its figures and `results.csv`. That file holds the
    rows of all campaigns, unless the page has a table called "results".

    Args:
        options: The script's own options, each with its help, such as `log="An SWF log."`.

    Attributes:
        page: The report, to which the script adds its text, tables and figures.
        quick: Whether to run a small form of the study.
        args: The command line. The script's own options are text, or None.
    """

    def __init__(self, title: str, subtitle: str = "", **options: str) -> None:
        parser = ArgumentParser(description=f"{title}. {subtitle}".replace("%", "%%"))
        add = parser.add_argument
        add("--out", "-o", type=Path, required=True, metavar="DIR", help="The folder to write.")
        add("--quick", action="store_true", help="Run a small form of the study.")
        add("--workers", type=int, metavar="N", help="Local processes. Default: one a core.")
        add("--dask", metavar="ADDRESS", help="Run on this Dask scheduler.")
        for name, text in options.items():
            add(flag_of(name), help=text.replace("%", "%%"))
        self.args = parser.parse_args()
        self.out: Path = self.args.out
        self.quick: bool = self.args.quick
        self.page = Page(title, subtitle)
        self._results: dict[str, pd.DataFrame] = {}
        self._open = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._folder = self._open.enter_context(stored.owning(self.out, "study"))
            executor = make_executor(self.args.workers, self.args.dask)
            self._executor = self._open.enter_context(closing(executor))
        except (InputError, KeyboardInterrupt) as error:
            self.__exit__(type(error), error, None)
        return self

    def run(
        self, common: Mapping[str, Any] | None = None, *, name: str = "", **options: Any
    ) -> pd.DataFrame:
        """Run a `Campaign` with these arguments in `campaigns/NAME`. All its runs must succeed."""
        name = name or str(len(self._results) + 1)
        if name in self._results or name != Path(name).name:
            raise InputError(f"{name!r} cannot name a campaign; give each a plain name of its own.")
        campaign = Campaign(common, **{"keep": "summaries", "title": name, **options})
        with progress_bar(f"Campaign {name}") as progress:
            results = campaign._run_on(
                self._executor, self.out / "campaigns" / name, False, progress
            )
        if len(failed := results[results["status"] != "ok"]):
            raise SimulationError(
                f"{len(failed)} of {len(results)} runs failed; see "
                f"{self.out / 'campaigns' / name / stored.RESULTS}. The first, "
                f"{failed['run'].iloc[0]}: {failed['error'].iloc[0]}"
            )
        self._results[name] = results.astype(object)  # whole numbers stay whole beside gaps
        return results

    def count(self, option: str, default: int, least: int = 1) -> int:
        """One of the script's own options, as a whole number."""
        text = getattr(self.args, option)
        if text is not None and not (text.isdecimal() and int(text) >= least):
            raise InputError(f"{flag_of(option)} {text}: give a whole number from {least} up.")
        return int(text or default)

    def folder_of(self, row: Any) -> Path:
        """The folder of a run, given its row or its name. Its campaign needs `keep="runs"`."""
        run = row if isinstance(row, str) else row["run"] if hasattr(row, "keys") else row.run
        for name in self._results:
            if (folder := self.out / "campaigns" / name / "runs" / run).is_dir():
                return Path(folder)
        raise InputError(f'the folder of run {run} was not kept; give its campaign keep="runs".')

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._open:
            try:
                if error is None:
                    self._write()
            except (InputError, KeyboardInterrupt) as late:
                error = late
        if isinstance(error, KeyboardInterrupt):
            print("Interrupted. Give the same command again to go on.", file=sys.stderr)
            sys.exit(130)
        if isinstance(error, NoctuleError):
            print(f"{Path(sys.argv[0]).name}: {error}", file=sys.stderr)
            sys.exit(2 if isinstance(error, InputError) else 1)

    def _write(self) -> None:
        if self.quick:
            self.page.warning("This is the quick form of the study: too small to conclude from.")
        spent = (cpu_hours(self.out / "campaigns" / name) or 0.0 for name in self._results)
        cost = in_words(sum(spent) + process_time() / HOUR)
        self.page.text(f"This study cost {cost}: its script, and its runs whenever they were made.")
        self._folder.withdraw()
        if self._results:
            rows = pd.concat(self._results, names=["campaign"]).reset_index(level=0)
            with self._folder.publishing() as draft:
                write_frame(draft / stored.RESULTS, rows)
        with self._folder.publishing() as draft:
            page = self.page.write_into(draft)
        print(f"The study cost {cost}.", file=sys.stderr)
        print(f"Wrote {self.out / page.name}")
