import pytest

from noctule.features.resilience.workflow_shapes import fork_join, layered
from noctule.model.errors import InputError
from noctule.theory.resilience.workflows import list_schedule


def test_fork_join():
    workflow = fork_join(2, 2, 10, spread=0)
    assert list(map(list, workflow.parents)) == [[], [0], [0], [1, 2], [3], [3], [4, 5]]
    assert list_schedule(workflow, 2).makespan == 50


def test_layers_depend_on_the_layer_above_alone():
    workflow = layered(20, 5, 100, seed=3)
    assert workflow == layered(20, 5, 100, seed=3) != layered(20, 5, 100, seed=4)
    assert all(50 <= length <= 150 for length in workflow.lengths)
    for task, parents in enumerate(workflow.parents):
        assert {parent // 20 for parent in parents} == ({task // 20 - 1} if task >= 20 else set())


def test_a_huge_graph_is_refused():
    with pytest.raises(InputError, match="at most 1,000,000"):
        layered(10**6, 10**6, 1)
