import pytest

from noctule import InputError
from noctule.formats.simgrid import parse_platform
from noctule.generators.platforms import PowerStates, platform_xml
from noctule.model.platform import Host
from noctule.model.power import power_model


def test_generated_power_states_are_read_back():
    power = PowerStates(100, 200, 10, 4, 110, 50, 130, frequencies=[0.5, 1])
    model = power_model(parse_platform(platform_xml(2, power=power)).hosts[1])
    (sleep,) = model.sleeps
    assert [(model.speeds[s], model.watts[s].full) for s in model.computing] == [
        (1e9, 200),
        (5e8, 125),
    ]
    assert [model.watts[state].full for state in sleep] == [10, 110, 130]
    assert [model.switch_seconds(state) for state in sleep[1:]] == [4, 50]
    assert [model.watts[0].at(load) for load in (0, 0.25, 1)] == [100, 125, 200]


@pytest.mark.parametrize(
    ("watts", "sleeps", "message"),
    [
        ("95:190", "", "has 1 states and speed has 4"),
        ("95,1:1,1:1,1:1", "", "write watts as idle:full"),
        ("1:2,1:1,1:1,1:1", "1:2:4", "three states from 0 to 3"),
        ("1:2,1:1,1:1,1:1", "2:1:3", "switches at speed 0"),
    ],
)
def test_bad_properties_are_named(watts, sleeps, message):
    properties = {"wattage_per_state": watts, "sleep_pstates": sleeps}
    with pytest.raises(InputError, match=f"host 'n0': .*{message}"):
        power_model(Host(0, "n0", (1e9, 0, 1, 1), properties=properties))
