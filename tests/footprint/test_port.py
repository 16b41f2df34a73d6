import attrs

import port


def measured(donor, host, **options):
    return port.measure_port(donor=donor.rom, host=host.rom, fighter="Ann", **options)


def twin_of(answer, address):
    return next(twin for twin in answer.result.twins if twin.donor == address)


def test_a_sure_twin_is_used_and_a_given_one_overrules_it(build):
    donor, host = build(), build(engine="nop; nop")
    for maps, source, expected in (
        ((), "derived", host.wound),
        ([(donor.wound, host.spark)], "given", host.spark),
    ):
        answer = measured(donor, host, maps=maps)
        assert twin_of(answer, donor.wound).source == source
        sites = [site for site in answer.result.sites if site.target == donor.wound]
        assert [site.new for site in sites] == [expected.to_bytes(4)]


def test_shifted_fields_and_differing_constants_are_listed(build):
    donor, host = build(), build(health=0x270, freeze=8)
    answer = measured(donor, host, maps=[(donor.wound, host.wound)])
    changes = {(c.kind, c.routine): (c.in_donor, c.in_host) for c in answer.result.changes}
    assert changes["field", None] == ("+0x210", "+0x270")
    assert ["#3" in side for side in changes["constant", donor.wound]] == [True, False]
    assert {target.target for target in answer.result.unmapped} <= {
        twin.donor for twin in answer.result.twins
    }
    assert {"fields_shift", "twin_differs"} <= {finding.code for finding in answer.findings}


def test_what_the_host_lacks_blocks(build):
    answer = measured(build(ann="tst.b 0xffa123"), build())
    assert twin_of(answer, 0xFFA123).source == "none"
    assert 0xFFA123 in [target.target for target in answer.result.unmapped]
    assert ("twin_missing", "blocker") in [(f.code, f.severity) for f in answer.findings]


def test_a_host_without_an_id_field_is_not_called_safe(build):
    donor = build()
    answer = measured(donor, build(game=attrs.evolve(donor.rom.game, id_offset=None)), host_id=3)
    assert answer.result.id_hazards is None
    assert any("id_offset" in gap.why and gap.needed for gap in answer.coverage.not_examined)


def with_data(rows):
    """A table of offsets, with unnamed data after it."""
    return (
        "move.w 0x52(a6),d0; add.w d0,d0; lea 2f,a0; adda.w (a0,d0.w),a0; tst.w (a0); bra.w 9f\n"
        f"2: .word 3f-2b, 4f-2b, 5f-2b; 4: .fill 8,2,1; 3: .fill 8,2,2; 5: .fill {rows},2,3; 9:"
    )


def test_with_no_format_the_bytes_are_a_lower_bound(build):
    whole = measured(build(), build()).result
    assert (whole.bytes_at_least, whole.program.fits) == (False, "yes")
    answer = measured(build(engine=with_data(8)), build())
    assert (answer.result.bytes_at_least, answer.result.program.fits) == (True, "unknown")
    assert "open_table" not in {finding.code for finding in answer.findings}


def test_an_id_that_only_a_table_of_unknown_length_may_have(build):
    reader = "move.w 0x52(a6),d0; lea 0x1000,a0; move.b (a0,d0.w),d1"
    rom = build(engine=reader).rom
    for id, expected in ((254, True), (0, False)):
        codes = {finding.code for finding in port.footprint(rom, fighter=id).findings}
        assert ("no_known_row" in codes) == expected
