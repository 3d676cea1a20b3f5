"""The jobs and profiles that the scheduler can name, each beside the JSON that describes it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from noctule.batsim.protocol.batsim4_server import Json
from noctule.engine.costs import refuse_foreign
from noctule.engine.simulator import Run
from noctule.formats.batsim_jobs import job_from_dict
from noctule.formats.batsim_profiles import ProfileReader
from noctule.formats.batsim_workload import Document, workload_from_document
from noctule.model.errors import DecisionError, InputError
from noctule.model.job import State
from noctule.model.profiles import Composed, Profile
from noctule.model.workload import JobSpec, refuse_far_future


@dataclass(slots=True, eq=False)
class Entry:
    """A job. Its `key` reads `workload!id`, and its state is None until it is submitted."""

    key: str
    spec: JobSpec
    description: Json
    state: State | None = None
    run: Run | None = None
    metadata: str = ""
    kill_asked: bool = False
    forgotten: bool = False
    """Whether the scheduler has been told of its end, after which Batsim knows it no more."""

    @property
    def profile_name(self) -> str:
        return str(self.description["profile"])


class Catalogue:
    def __init__(self) -> None:
        self.paths: dict[str, str] = {}
        self.static: list[list[Entry]] = []
        """The jobs of each workload file, in Batsim's order of submission."""
        self.profiles: dict[str, Json] = {}
        """Workload -> name -> description."""
        self.jobs: dict[str, Entry] = {}
        self.notes: list[str] = []
        self._deleted: set[tuple[str, str]] = set()

    def add_workload(self, document: Document, path: str) -> None:
        name = f"w{len(self.paths)}"
        workload = workload_from_document(document, path, name)
        refuse_far_future(workload.jobs, path)
        self.notes += workload.notes
        specs = {spec.id: spec for spec in workload.jobs}
        refuse_foreign(specs.values(), path)
        entries = []
        for description in document.jobs:
            identifier = str(description["id"]).removeprefix(name + "!")
            spec = specs[description.get("noctule_id") or identifier]
            entries.append(Entry(f"{name}!{identifier}", spec, description))
        entries.sort(key=lambda job: (job.spec.submit, job.key))
        used: dict[str, Any] = {}
        _collect(((job.profile_name, job.spec.profile) for job in entries), used)
        self.paths[name] = path
        self.profiles[name] = {profile: document.profiles[profile] for profile in used}
        self.static.append(entries)
        self.jobs.update((job.key, job) for job in entries)

    def find(self, key: str) -> Entry:
        job = self.jobs.get(key)
        if job is None:
            raise DecisionError(f"there is no job {key!r}; ids read as in 'w0!42'.")
        if job.forgotten:
            raise DecisionError(f"job {key} no longer exists: it is {job.state}, as was reported.")
        return job

    def forget(self, job: Entry, *, keep_profile: bool) -> None:
        job.forgotten, job.run = True, None
        if not keep_profile:
            self._deleted.add((job.spec.workload, job.profile_name))

    def register_profile(self, workload: str, name: str, description: Json) -> None:
        profiles = self.profiles.setdefault(workload, {})
        if name in profiles:
            raise DecisionError(f"workload {workload!r} already has a profile {name!r}.")
        profiles[name] = description
        try:  # the steps of a sequence may still be on their way
            ProfileReader(profiles, complete=False).get(name, None)
        except InputError as error:
            raise DecisionError(str(error)) from None

    def register_job(self, key: str, description: Json) -> Entry:
        workload, _, identifier = key.partition("!")
        if not identifier or workload not in self.profiles:
            raise DecisionError(
                f"the id {key!r} must read WORKLOAD!JOB, for a workload that has a profile."
            )
        if key in self.jobs and not self.jobs[key].forgotten:
            raise DecisionError(f"job {key} already exists.")
        if str(description.get("id")) not in (key, identifier):
            raise DecisionError(f'job {key} has another "id" in its description.')
        name = str(description.get("profile"))
        if name not in self.profiles[workload]:
            raise DecisionError(
                f"job {key} names the profile {name!r}, which {workload!r} lacks; register it "
                "first. A workload file's profiles are kept only if one of its jobs uses them."
            )
        if (workload, name) in self._deleted:
            raise DecisionError(
                f"job {key} names the profile {name!r}, which was deleted when a job that used "
                "it ended; add --enable-profile-reuse."
            )
        try:
            spec = job_from_dict(description, ProfileReader(self.profiles[workload]), workload)
        except InputError as error:
            raise DecisionError(f"job {key}: {error}") from None
        refuse_foreign([spec], "the scheduler")
        job = self.jobs[key] = Entry(key, spec, description)
        return job


def _collect(named: Iterable[tuple[str, Profile]], found: dict[str, Any]) -> None:
    """Add the names of these profiles, and of all their steps, to `found`."""
    for name, profile in named:
        if name not in found:
            found[name] = None
            if isinstance(profile, Composed):
                _collect(zip(profile.names, profile.steps, strict=True), found)
