import pytest

from noctule import InputError, JobSpec
from noctule.formats.simgrid import parse_platform
from noctule.generators.platforms import platform_xml
from noctule.model.profiles import Composed, Homogeneous, Pfs, Staging
from noctule.model.route_checks import check_routes

XML = platform_xml([(2, 1e9), (2, 2e9)], stores=["a", "b"])


def check(xml, profile, embedded=True):
    platform = parse_platform(xml, "p.xml")
    storage = {store.name: store.id for store in platform.stores}
    jobs = [JobSpec("1", 0, 2, 10, Composed((profile,)))]
    return check_routes(platform, jobs, storage, embedded=embedded)


def without(*routes):
    xml = XML
    for source, target in routes:
        start = xml.index(f'<zoneRoute src="{source}" dst="{target}"')
        xml = xml[:start] + xml[start:].partition("</zoneRoute>")[2]
    return xml


def test_a_route_that_is_sure_to_be_missed_is_refused():
    xml = without(("nodes-0", "a-store-zone"), ("nodes-1", "a-store-zone"))
    with pytest.raises(InputError, match=r"p.xml, line 4: .* from 'nodes-0' to 'a-store-zone'"):
        check(xml, Pfs(0, 1, "a"))
    assert check(xml, Pfs(1, 1, "b")) == check(xml, Staging(1, "a", "b")) == []
    with pytest.raises(InputError, match="from 'b-store-zone' to 'a-store-zone'"):
        check(without(("a-store-zone", "b-store-zone")), Staging(1, "b", "a"))


def test_a_route_that_a_policy_can_avoid_gives_a_warning():
    xml = without(("nodes-0", "nodes-1"), ("nodes-1", "a-store-zone"))
    assert "from 'nodes-0' to 'nodes-1'" in check(xml, Homogeneous(1, 1))[0]
    assert "from 'nodes-1' to 'a-store-zone'" in check(xml, Pfs(0, 1, "a"))[0]
    assert check(xml, Homogeneous(1, 0)) == []


def test_a_free_transfer_gives_a_warning():
    hosts = "".join(f'<host id="{name}" speed="1Gf"/>' for name in ("master_host", "x", "y"))
    xml = f'<platform><zone id="z" routing="Full">{hosts}</zone></platform>'
    (warning,) = check(xml, Homogeneous(1, 1))
    assert "from 'x' to 'y', so such a transfer takes no time" in warning


def test_a_store_behind_wifi_is_for_batsim_only():
    hosts = '<host id="x" speed="1Gf"/><host id="master_host" speed="1Gf"/>'
    store = '<host id="a" speed="0"><prop id="role" value="storage"/></host>'
    xml = f'<platform><zone id="z" routing="Wifi">{hosts}{store}</zone></platform>'
    assert check(xml, Pfs(1, 0, "a"), embedded=False) == []
    with pytest.raises(InputError, match=r"Wifi.*--backend batsim"):
        check(xml, Pfs(1, 0, "a"))
