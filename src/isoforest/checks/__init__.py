"""The checks that a table model makes, one to a module. CONTRIBUTING.md shows how to add one."""

from importlib import import_module

from isoforest.checks.check import Check

# Each check's name, which is also its module's, and its class. Where several object to one cell,
# the first of them here speaks for it.
CHECKS = {
    "duplicate": "Duplicate",
    "unreadable": "Unreadable",
    "stand_in": "StandIn",
    "garbled": "Garbled",
    "spelling": "Spelling",
    "dependency": "Dependency",
    "blank": "Blank",
    "format": "Format",
    "repeated_key": "RepeatedKey",
    "repeated_time": "RepeatedTime",
    "date": "Date",
    "late_date": "LateDate",
    "early_date": "EarlyDate",
    "range": "Range",
    "group_range": "GroupRange",
    "arithmetic": "Arithmetic",
    "gap": "Gap",
    "rare": "Rare",
    "pair": "Pair",
    "cycle": "Cycle",
}


def check_type(name: str) -> type[Check]:
    """Return the class of a check. Its module is loaded now, so a service loads only its own."""
    if name not in CHECKS:
        raise ValueError(f"it has a check {name!r} that is unknown here: upgrade isoforest")
    return getattr(import_module(f"{__name__}.{name}"), CHECKS[name])
