"""What a page or a picture says where it could otherwise mislead."""

import attrs

import port
from port.ops.context.port_parts import chosen_ports
from port.ops.context.state import state_of
from port.views.report.missing import Missing
from port.views.report.stages import stages_of


def test_the_picture_of_an_alias_names_whose_art_it_is(workspace):
    host = workspace.rom("host")  # whose spare id 0x08 copies Ember: docs/sample-games.md
    spare, ember = (port.picture(host, fighter=id, swatches=True) for id in (0x08, "Ember"))
    (warning,) = spare.findings
    assert "In animations, palettes, id 0x08 is an alias of Ember (0x02)" in warning.message
    assert not ember.findings


def test_a_port_without_a_config_is_told_which_file_to_write(workspace, tmp_path):
    bare = attrs.evolve(workspace, root=tmp_path).memoised()
    stages = stages_of(state_of(bare, *chosen_ports(bare, "vesper")), [], Missing("None."))
    assert [s.line for s in stages if s.title == "Plan"] == [
        "No config to plan: write builds/vesper.toml"
    ]
