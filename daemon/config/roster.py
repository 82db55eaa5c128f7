"""Which series the config covers, and with which settings."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from daemon.config.instruments import Gauge, Instrument, Load, given
from daemon.config.schema import Config
from daemon.errors import UserError


@dataclass(frozen=True)
class Roster:
    instruments: dict[str, Instrument]
    """Each under its own name, with the site's loads filled in."""
    loads: dict[str, Load]
    unmatched: list[str]
    """A message for each key that names nothing."""

    def gauge(self, name: str) -> Gauge:
        return self.instruments.get(name) or self.loads.get(name) or Gauge(id=name)

    def without(self, names: Collection[str]) -> "Roster":
        instruments = {name: each for name, each in self.instruments.items() if name not in names}
        return Roster(
            instruments, {n: each for n, each in self.loads.items() if n not in names}, self.unmatched
        )

    def around(self, name: str) -> "Roster":
        """Just this instrument and its group."""
        group = self.instruments[name].group if name in self.instruments else None
        return self.without(
            {n for n, each in self.instruments.items() if n != name and not (group and each.group == group)}
            - self.loads.keys()
        )

    def instrument(self, name: str) -> Instrument:
        if name not in self.instruments:
            raise UserError(f"there is no instrument {name!r}; {_some_of(self.instruments)}")
        return self.instruments[name]


def load_choices(config: Config) -> Iterable[tuple[str, Load]]:
    """Every load in the file, with its key."""
    for role, load in config.loads.named().items():
        yield f"loads.{role}", load
    for index, entry in enumerate(config.instruments, 1):
        for role, load in entry.loads.named().items():
            yield f"instruments[{index}].loads.{role}", load


def planned_series(config: Config) -> set[str]:
    return {load.planned for _, load in load_choices(config) if load.planned}


def roster_of(config: Config, names: Collection[str]) -> Roster:
    """Patterns apply in the file's order and an exact id last, each overriding only the keys it sets."""
    loads = {load.id: load for _, load in reversed(list(load_choices(config)))}
    not_for_patterns = loads.keys() | planned_series(config)
    entries: dict[str, list[Instrument]] = {}
    wanted = [(key, load.id) for key, load in load_choices(config)]
    unmatched = []
    for index, entry in sorted(enumerate(config.instruments, 1), key=lambda pair: not pair[1].is_pattern):
        key = f"instruments[{index}]"
        if entry.is_pattern and entry.id not in names:
            covered = [name for name in names if name not in not_for_patterns and entry.covers(name)]
            if not covered:
                unmatched.append(f"{key}.id: the pattern {entry.id!r} matches nothing; {_some_of(names)}")
        else:
            covered = [entry.id]
            wanted += [(f"{key}.resultant", name) for name in entry.resultant] or [(f"{key}.id", entry.id)]
        for name in covered:
            entries.setdefault(name, []).append(entry)
    unmatched += [
        f"{key}: no source has {name!r}; {_some_of(names)}" for key, name in wanted if name not in names
    ]
    instruments = {name: _merged(config, name, entries[name], loads.get(name)) for name in sorted(entries)}
    return Roster(instruments, loads, unmatched)


def _merged(config: Config, name: str, entries: list[Instrument], as_load: Load | None) -> Instrument:
    """A load that is also watched keeps its scale and screening, or its limits would judge raw values."""
    keys = (
        {key: value for key, value in given(as_load).items() if key in Gauge.model_fields} if as_load else {}
    )
    loads = config.loads
    for entry in entries:
        keys |= given(entry)
        if entry.loads.model_fields_set:
            loads = loads.model_copy(update=given(entry.loads))
    return entries[0].model_copy(update=keys | {"id": name, "loads": loads})


def _some_of(names: Collection[str]) -> str:
    if not names:
        return "there are no readings yet"
    return f"there are {', '.join(sorted(names)[:8])}" + (
        f" and {len(names) - 8} more" if len(names) > 8 else ""
    )
