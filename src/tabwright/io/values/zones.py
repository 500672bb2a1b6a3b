"""Time zones: the offsets that a zone has, and the zone that written offsets come from."""

from typing import cast

import polars as pl

from tabwright.io.values.missing import spread_sample

_ZONES = (
    # Where offsets fit several, as those of one season do, the first is the likeliest.
    "America/New_York America/Chicago America/Los_Angeles Europe/Berlin Europe/London America/Sao_Paulo "
    "Europe/Moscow Asia/Kolkata Asia/Tehran America/Denver Europe/Athens Australia/Sydney Pacific/Auckland",
    # These count only if the offsets are seen to change as theirs do.
    "Europe/Lisbon Europe/Paris Europe/Istanbul Europe/Kyiv Europe/Chisinau Asia/Jerusalem Asia/Beirut "
    "Asia/Amman Asia/Damascus Asia/Gaza Asia/Baku Asia/Almaty Africa/Cairo Africa/Casablanca Africa/Windhoek "
    "America/Mexico_City America/Mazatlan America/Havana America/Halifax America/Anchorage America/Adak "
    "America/Santiago America/Asuncion America/Montevideo America/Cuiaba America/Argentina/Buenos_Aires "
    "America/Nuuk Atlantic/Azores Pacific/Fiji",
    # Each offset that is not in whole hours.
    "Asia/Kathmandu Asia/Yangon Asia/Kabul Australia/Adelaide Australia/Darwin Australia/Eucla "
    "Australia/Lord_Howe America/St_Johns Pacific/Chatham Pacific/Marquesas",
)
_COMMON, _SEASONAL, _FRACTIONAL = (names.split() for names in _ZONES)


def offsets_at(instants: pl.Series, zone: str) -> pl.Series:
    """The hours by which a zone is ahead of UTC at each instant."""
    local = instants.dt.convert_time_zone(zone)
    return (local.dt.base_utc_offset() + local.dt.dst_offset()).dt.total_seconds() / 3600


def offsets_on_clock(clock: pl.Series, zone: str) -> pl.Series:
    """The same for local times. An hour that comes twice is the first, and one that is skipped is null."""
    return offsets_at(clock.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null"), zone)


def instants_of(clock: pl.Series, offsets: pl.Series) -> pl.Series:
    shift = (offsets * 3_600_000).round().cast(pl.Int64).cast(pl.Duration("ms"))
    unit = cast(pl.Datetime, clock.dtype).time_unit
    return (clock - shift.cast(pl.Duration(unit))).dt.replace_time_zone("UTC")


def zone_of(instants: pl.Series, offsets: pl.Series) -> str | None:
    """A named zone that has these offsets at these instants. None if they are those of several places."""
    known = instants.is_not_null() & offsets.is_not_null()
    instants, offsets = instants.filter(known), offsets.filter(known)
    hours = offsets.unique().to_list()
    if hours in ([], [0]):
        return "UTC"
    if len(hours) == 1 and hours[0].is_integer() and -12 <= hours[0] <= 14:
        names = [*_COMMON, f"Etc/GMT{-hours[0]:+.0f}"]  # These names have the sign reversed.
    else:
        names = [*_COMMON, *_SEASONAL, *_FRACTIONAL]
    checks = [(spread_sample(instants, 50), spread_sample(offsets, 50)), (instants, offsets)]
    fitting = (name for name in names if all((offsets_at(at, name) == own).all() for at, own in checks))
    return next(fitting, None)
