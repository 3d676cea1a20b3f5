from pytest import approx

from noctule.metrics.node_time import FAILED, SHARES, STOLEN, Held, node_time
from noctule.model.nodeset import NodeSet
from noctule.model.record import Span

ATTEMPTS = [
    Held("a", 0, 50, NodeSet("0-1"), FAILED),
    Held("a", 50, 70, NodeSet("1-2"), STOLEN),
    Held("b", 0, 10, NodeSet("3"), None),
]
SPANS = [
    Span(30, 35, NodeSet("0-1"), "checkpoint", "a"),
    Span(35, 50, NodeSet("0-1"), "lost", "a"),
    Span(50, 55, NodeSet("1-2"), "recovery", "a"),
    Span(55, 70, NodeSet("1-2"), "lost", "a"),
    Span(0, 10, NodeSet("3"), "lost", "b"),
    Span(50, 200, NodeSet("0"), "down"),
    Span(80, 90, NodeSet("0-3"), "down"),
]


def test_shares_by_hand():
    figures = node_time(ATTEMPTS, SPANS, 4, (0, 100))
    assert [400 * figures[share] for share in SHARES] == approx([60, 10, 10, 30, 30, 170, 80])
    assert 400 * figures["other_loss_share"] == approx(10), "b lost its work to neither"
    assert figures["lost_node_seconds"] == 70


def test_a_window_cuts_every_span():
    figures = node_time(ATTEMPTS, SPANS, 4, (32, 60))
    assert [112 * figures[share] for share in SHARES] == approx([0, 6, 10, 30, 10, 46, 10])


def test_two_workloads_may_share_an_id():
    attempts = [Held("a", 0, 50, NodeSet("0"), FAILED), Held("a", 0, 90, NodeSet("1"), None)]
    figures = node_time(attempts, [Span(0, 50, NodeSet("0"), "lost", "a")], 2, (0, 100))
    assert figures["failure_loss_share"] == 0.25


def test_an_empty_run_has_no_shares():
    assert node_time([], [], 4, (0, 0)) == {"lost_node_seconds": 0, **dict.fromkeys(SHARES)}
