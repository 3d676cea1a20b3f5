"""The session graph of a workload, made without a run."""

from pathlib import Path
from typing import Any

from noctule.features.feedback.session_files import SIGNATURE, write_sessions
from noctule.features.feedback.settings import FEEDBACK, USUAL_THRESHOLD
from noctule.features.feedback.setup import infer_sessions
from noctule.formats.writing import check_file, spare_inputs
from noctule.model.errors import InputError
from noctule.plugin.settings import Settings
from noctule.simulation.workloads import Source, read_workload


def save_sessions(
    source: Source,
    path: str | Path | None,
    *,
    feedback: float | str = USUAL_THRESHOLD,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Infer the sessions, and count their `users`, `sessions`, `dependencies` and `roots`.

    The result also holds `warnings`.

    Args:
        path: The file for `simulate(sessions=...)`, or None to count only.
        settings: Those of `read_workload`.
    """
    if (threshold := Settings([FEEDBACK], {FEEDBACK.name: feedback})[FEEDBACK]) is None:
        raise InputError("--feedback: sessions need a threshold, such as 60m.")
    if path is not None:
        spare_inputs([source] if isinstance(source, str | Path) else [], Path(path))
        check_file(Path(path), SIGNATURE, overwrite=overwrite)
    workload = read_workload(source, **settings)
    graph, warnings = infer_sessions(workload, threshold)
    if path is not None:
        write_sessions(graph, workload.jobs, Path(path), overwrite=overwrite)
    return {
        "users": len({job.user for job in workload.jobs} - {None}),
        "sessions": len(graph),
        "dependencies": sum(len(session.after) for session in graph),
        "roots": sum(not session.after for session in graph),
        "warnings": warnings,
    }
