"""Finding the sessions of a run, and adding the users who follow them."""

from noctule.features.feedback.graph import SessionGraph, session_graph
from noctule.features.feedback.session_files import read_sessions
from noctule.features.feedback.settings import FEEDBACK, SESSIONS
from noctule.features.feedback.users import Feedback
from noctule.model.errors import InputError
from noctule.model.workload import Workload
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.selection import LOAD


def infer_sessions(workload: Workload, threshold: float) -> tuple[SessionGraph, list[str]]:
    """The graph of a workload, and warnings about what the workload does not tell."""
    jobs = workload.jobs
    owned = [job for job in jobs if job.user is not None]
    if not owned:
        raise InputError(
            f"{workload.name}: no job has a user, so there can be no feedback; use a log that "
            "records users, or replay this one without --feedback."
        )
    graph, warnings = session_graph(jobs, threshold), []
    if len(owned) < len(jobs):
        warnings.append(
            f"{len(jobs) - len(owned):,} of {len(jobs):,} jobs have no user, and keep their "
            "recorded submission times."
        )
    if unknown := sum(job.recorded_wait is None for job in owned):
        warnings.append(
            f"{unknown:,} of {len(jobs):,} jobs have no recorded wait. Feedback takes it as 0, "
            "which counts their real waiting as think time and overstates the lateness."
        )
    return graph, warnings


def install(assembly: Assembly) -> None:
    settings = assembly.settings
    threshold, saved = settings[FEEDBACK], settings[SESSIONS]
    if threshold is not None and saved is not None:
        raise InputError("--feedback and --sessions both set the sessions; give only one.")
    if settings.given(LOAD):
        raise InputError("--load distorts the think times that feedback keeps; use --demand.")
    if saved is not None:
        graph = read_sessions(saved, assembly.recorded.jobs)
    elif threshold is not None:
        graph, warnings = infer_sessions(assembly.recorded, threshold)
        assembly.warnings += warnings
    if not any(session.after for session in graph):
        assembly.warnings.append("No session waits for another, so feedback changes nothing.")
    assembly.add(Stage.USERS, Feedback(assembly.workload.jobs, graph))
    assembly.submissions = ()
    assembly.needs_dynamic_jobs(FEEDBACK if saved is None else SESSIONS)
