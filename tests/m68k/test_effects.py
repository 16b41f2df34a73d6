from port_controls.checks.support.instruction_effects import effect_figures
from port_controls.control import passes


def test_effects_agree_with_an_independent_core():
    """The decoder's control runs every first word. This is the part with the special cases."""
    *exact, _, _ = effect_figures(range(0x4800, 0x5000))
    assert [figure for figure in exact if not passes(figure)] == []
