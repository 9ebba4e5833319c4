"""Which of a log's functions and arguments are read."""

from dst_cl import Source, domain_of
from dst_cl_plugins.formats.names import domain_name


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


class Known:
    """The functions and slots of a source's schema, in any case and with any separators."""

    def __init__(self, source: Source) -> None:
        schema = source.schema
        domains = (*map(domain_of, (*source.slots, *schema.slots)), *schema.functions)
        self.labelled = source.labelled
        self.domains = {*domains}
        self._by_key = {_key(domain): domain for domain in domains}
        self._slots = {*map(_key, source.slots)}

    def domain(self, function: str) -> str | None:
        """Return a function's domain, or None if a schema was given that lacks it."""
        own = domain_name(function)
        if own in self.domains:
            return own
        return self._by_key.get(_key(own), None if self._slots else own)

    def has_slot(self, slot: str) -> bool:
        """Return False if a schema was given that lacks the slot."""
        return not self._slots or _key(slot) in self._slots
