"""Node sets and pools, against procset."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from procset import ProcSet

from noctule import NodeSet
from noctule.core.node_pool import NodePool

ids = st.sets(st.integers(0, 24))


@given(ids, ids, st.integers(0, 30))
def test_a_set_behaves_as_procset_does(a, b, count):
    ours, theirs = (NodeSet(a), NodeSet(b)), (ProcSet(*a), ProcSet(*b))
    for name in ("__or__", "__and__", "__sub__", "__le__", "__eq__", "isdisjoint"):
        assert str(getattr(ours[0], name)(ours[1])) == str(getattr(theirs[0], name)(theirs[1]))
    assert (list(ours[0]), len(ours[0]), count in ours[0]) == (sorted(a), len(a), count in a)
    assert list(ours[0].lowest(count)) == sorted(a)[:count]
    assert NodeSet(str(theirs[0])) == ours[0]


@given(st.lists(st.tuples(st.sampled_from(["add", "take", "lowest"]), ids), max_size=12))
def test_a_pool_behaves_as_procset_does(steps):
    pool, expected = NodePool(12), ProcSet((0, 11))
    for step, nodes in steps:
        if step == "add":
            pool.add(NodeSet(ProcSet(*nodes) - expected).bounds)
            expected |= ProcSet(*nodes)
        elif step == "take":
            assert str(pool.take(NodeSet(nodes))) == str(expected & ProcSet(*nodes))
            expected -= ProcSet(*nodes)
        elif 0 < len(nodes) <= pool.count:
            lowest = list(expected)[: len(nodes)]
            assert list(NodeSet.from_bounds(pool.take_lowest(len(nodes)))) == lowest
            expected -= ProcSet(*lowest)
        assert (str(pool.nodes), pool.count) == (str(expected), len(expected))


@pytest.mark.parametrize("text", ["3-1", "-1", "1-", "a", "1-2-3"])
def test_text_that_is_no_set_is_refused(text):
    with pytest.raises(ValueError, match="rising range"):
        NodeSet(text)
