"""Apply the options --id-offset, --id-step and --id-size."""

from port.analysis.rom import Rom
from port.core.address import parse_hex


def with_fields(
    rom: Rom, donor: Rom | None, offset: int | str | None, step: int | None, size: int | None
) -> tuple[Rom, Rom | None]:
    """The options describe the donor too, unless its id field is declared."""
    from port.fighters.discovery.run import knows_id_field, with_field

    field = None if offset is None else parse_hex(offset), step, size
    if donor and not knows_id_field(donor):
        donor = with_field(donor, *field)
    return with_field(rom, *field), donor
