import json

import pytest

from noctule.features.resilience.task_files import read_chain
from noctule.formats.wfformat import read_workflow
from noctule.model.errors import InputError


def current(links, runs):
    return {"specification": {"tasks": links}, "execution": {"tasks": runs}}


@pytest.fixture
def read(tmp_path):
    def read(workflow):
        (tmp_path / "w.json").write_text(json.dumps({"workflow": workflow}))
        return read_workflow(tmp_path / "w.json")

    return read


@pytest.mark.parametrize(
    "workflow",
    [
        current(
            [
                {"id": "b", "name": "x", "parents": ["a"]},
                {"id": "a", "name": "x", "children": ["b"]},
            ],
            [
                {"id": "a", "runtimeInSeconds": 0},
                {"id": "b", "runtimeInSeconds": 5, "coreCount": 1.5},
            ],
        ),
        {
            "tasks": [
                {"name": "b", "id": "1", "runtimeInSeconds": 5, "cores": 2},
                {"name": "a", "id": "2", "runtimeInSeconds": 0, "children": ["b"]},
            ]
        },
        {
            "jobs": [
                {"name": "b", "runtime": 5, "cores": 2, "parents": ["a"]},
                {"name": "a", "runtime": 0},
            ]
        },
    ],
    ids=["1.5", "1.4", "1.0"],
)
def test_every_version_of_the_format(read, workflow):
    assert read(workflow) == ([5, 0], [[1], []], [2, 1])


@pytest.mark.parametrize(
    ("workflow", "message"),
    [
        (current([{"id": "a"}], []), "task 'a' has no run time"),
        (current([{"id": "a"}], [{"id": "a", "runtimeInSeconds": -1}]), "runtimeInSeconds"),
        (current([{"id": "a", "parents": ["z"]}], []), "linked to 'z', which is not a task"),
        (current([{"id": "a"}, {"id": "a"}], []), "two tasks are called 'a'"),
        (
            current([{"id": "a", "parents": ["b"], "children": ["b"]}, {"id": "b"}], []),
            "a -> b -> a",
        ),
        ({}, "no task"),
        ([], "not a WfCommons workflow"),
    ],
)
def test_bad_workflows_are_named(read, workflow, message):
    with pytest.raises(InputError, match=message):
        read(workflow)


def test_a_chain(tmp_path):
    path = tmp_path / "chain.csv"
    path.write_text("Task;Length (min);Checkpoint;Recovery\nalign;1,5;10;\nsort;2;20;5\n")
    assert read_chain(path) == ([90, 120], [10, 20], [10, 5])
    path.write_text("length,checkpoint\n5,1\n5,-1\n")
    with pytest.raises(InputError, match="line 3: checkpoint '-1'"):
        read_chain(path)
