"""Writing a run's folder. Its tables are also what a run gives as DataFrames."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, islice
from math import inf
from operator import add, attrgetter
from pathlib import Path
from typing import Any

from msgspec import json

from noctule.formats.job_columns import further_columns
from noctule.formats.receipts import RUN
from noctule.formats.writing import check_folder, spare_inputs, whole_folder, write_csv
from noctule.metrics.courses import course_of
from noctule.model.job import Attempt, State
from noctule.model.nodeset import bounds_text
from noctule.model.record import WEIGHTS, Record

FORMAT = 1
MANIFEST = "manifest.json"

JOB_COLUMNS = (
    *("job_id", "workload_name", "profile", "submission_time", "requested_number_of_resources"),
    *("requested_time", "success", "final_state", "starting_time", "execution_time"),
    *("finish_time", "waiting_time", "turnaround_time", "stretch", "allocated_resources"),
    *("consumed_energy", "metadata"),  # Batsim 4's columns end here
    *("user", "backfilled", "attempts", "useful_time", "recorded_wait"),
)
ATTEMPT_COLUMNS = (
    *("job_id", "workload_name", "attempt", "starting_time", "finish_time", "requested_time"),
    *("allocated_resources", "final_state", "reason", "useful_time", "best_effort"),
)
_SPAN_COLUMNS = ("start", "end", "allocated_resources", "kind", "job_id")
_STATE_NAMES = {state: state.value for state in State}
_PLAIN_TEXT = str.maketrans("", "", "=+-@'\",\\[]")


def job_table(record: Record) -> tuple[tuple[str, ...], Iterator[tuple[Any, ...]]]:
    """The names of the columns, which begin with `JOB_COLUMNS`, and a row for each job."""
    return _job_table(record, further_columns(record, JOB_COLUMNS))


def _job_table(
    record: Record, further: Mapping[str, list[Any]]
) -> tuple[tuple[str, ...], Iterator[tuple[Any, ...]]]:
    rows = _job_rows(record)
    if further:
        rows = map(add, rows, zip(*further.values(), strict=True))
    return (*JOB_COLUMNS, *further), rows


def _job_rows(record: Record) -> Iterator[tuple[Any, ...]]:
    succeeded = State.SUCCEEDED
    for job in record.jobs:
        spec, submit, attempts, state = job._spec, job.submit, job.attempts, job.state
        if attempts:
            last = attempts[-1]
            start, end, limit = last.start, last.end, last.limit
            ran, energy, useful = end - start, last.energy, last.useful
            if len(attempts) > 1:
                energy = None if energy is None else sum(a.energy or 0.0 for a in attempts)
                useful = sum(map(_useful_time, attempts))
                ran = end - (start := course_of(job).start)
                limit += last.start - start  # from `starting_time`, as `execution_time` is
            elif useful is None:
                useful = ran if state is succeeded else 0.0
            row: tuple[Any, ...] = (
                job.id, spec.workload, spec.profile_name, submit, job.size,
                -1.0 if limit == inf else limit, 1 if state is succeeded else 0,
                _STATE_NAMES[state], start, ran, end, start - submit, end - submit,
                (end - submit) / ran if ran else None, bounds_text(last.nodes.bounds),
                -1.0 if energy is None else energy, None,
                spec.user, None if job.backfilled is None else int(job.backfilled),
                len(attempts), useful, spec.recorded_wait,
            )  # fmt: skip
        else:
            limit = -1.0 if job.walltime == inf else job.walltime
            row = (job.id, spec.workload, spec.profile_name, submit, job.size, limit, 0)
            row += (state.value, *(None,) * 9, spec.user, None, 0, None, spec.recorded_wait)
        yield row


def attempt_columns(record: Record) -> tuple[str, ...]:
    return (*ATTEMPT_COLUMNS, *(WEIGHTS if record.portions else ()))


def attempt_rows(record: Record) -> Iterator[tuple[Any, ...]]:
    """A row for each allocation, under `attempt_columns`."""
    numbered = [enumerate(job.attempts, 1) for job in record.jobs]
    for attempts in (*numbered, _numbered_tasks(record)):
        for number, attempt in attempts:
            job, limit = attempt.job, -1.0 if attempt.limit == inf else attempt.limit
            yield (
                *(job.id, job.workload, number, attempt.start, attempt.end, limit),
                *(str(attempt.nodes), attempt.state.value, attempt.reason),
                *(_useful_time(attempt), int(job.best_effort)),
                *(record.portions.of(attempt) if record.portions else ()),
            )


def _numbered_tasks(record: Record) -> Iterator[tuple[int, Attempt]]:
    """A task that was killed runs again under its id."""
    tries: dict[str, int] = {}
    for task in record.tasks:
        tries[task.job.id] = number = tries.get(task.job.id, 0) + 1
        yield number, task


def _useful_time(attempt: Attempt) -> float:
    if attempt.useful is not None:
        return attempt.useful
    return attempt.end - attempt.start if attempt.state is State.SUCCEEDED else 0.0


def check_run_folder(out: str | Path | None, inputs: Iterable[str | Path], overwrite: bool) -> None:
    """Refuse before the run what `write_run_folder` would refuse after it."""
    if out is not None:
        spare_inputs(inputs, Path(out))
        check_folder(Path(out), RUN, overwrite=overwrite)


def write_run_folder(
    out: Path,
    record: Record,
    summary: Mapping[str, Any],
    manifest: Mapping[str, Any],
    *,
    overwrite: bool = False,
) -> None:
    """The folder appears whole or not at all."""
    spare_inputs(manifest["inputs"], out)
    with whole_folder(out, RUN, overwrite=overwrite) as folder:
        _write_jobs(folder / "jobs.csv", record)
        if record.tasks or any(len(job.attempts) > 1 for job in record.jobs):
            write_csv(folder / "attempts.csv", attempt_columns(record), attempt_rows(record))
        if record.spans:
            texts = cache(bounds_text)
            spans = ((a, b, texts(s.bounds), kind, job) for a, b, s, kind, job in record.spans)
            of_jobs = any(map(attrgetter("job_id"), record.spans))
            (write_csv if of_jobs else _write_plain)(folder / "spans.csv", _SPAN_COLUMNS, spans)
        for name, table in record.tables.items():
            write = _write_plain if table.finite else write_csv
            write(folder / f"{name}.csv", table.columns, table.rows)
        for name, content in record.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        (folder / "summary.json").write_bytes(to_json(summary))
        (folder / MANIFEST).write_bytes(to_json(manifest))


def to_json(value: Any) -> bytes:
    """Indented JSON, in which numpy's numbers are numbers and what is not finite is null."""

    def plain(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else str(other)

    return json.format(json.encode(value, enc_hook=plain)) + b"\n"


def _write_jobs(path: Path, record: Record) -> None:
    further = further_columns(record, JOB_COLUMNS)
    columns, rows = _job_table(record, further)
    plain = all(map(str.isidentifier, further)) and all(map(_are_plain, further.values()))
    if not (plain and _needs_no_quotes(record)):
        return write_csv(path, columns, rows)
    _write_plain(path, columns, rows)


def _write_plain(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    rows = iter(rows)
    # Without its brackets and quotes, a JSON array of such cells is a CSV row. msgspec prints
    # floats five times faster than the csv module, which would be a third of a log's whole run.
    encoder = json.Encoder(enc_hook=float)
    with path.open("wb") as file:
        file.write(",".join(columns).encode() + b"\n")
        while block := list(islice(rows, 256)):
            file.write(encoder.encode_lines(block).replace(b"null", b"").translate(None, b'[]"'))


def _needs_no_quotes(record: Record) -> bool:
    specs = map(attrgetter("_spec"), record.jobs)
    labels = chain.from_iterable({(s.user, s.profile_name, s.workload) for s in specs})
    return _is_plain(" ".join([*[job.id for job in record.jobs], *filter(None, labels)]))


def _are_plain(cells: list[Any]) -> bool:
    return set(map(type, cells)) <= {str, int, float, type(None)} and all(
        _is_plain(cell) if type(cell) is str else -inf < cell < inf for cell in set(cells) - {None}
    )


def _is_plain(text: str) -> bool:
    return text.isprintable() and "null" not in text and text.translate(_PLAIN_TEXT) == text
