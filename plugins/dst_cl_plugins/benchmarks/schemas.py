"""Cutting a data set's schema down to one task."""

from collections.abc import Collection

from dst_cl import Schema, domain_of


def schema_for(slots: Collection[str], schema: Schema) -> Schema:
    """What `schema` says of these slots and their domains, so that no later task shows through."""
    domains = set(map(domain_of, slots))
    return Schema(
        {slot: schema.slots[slot] for slot in slots if slot in schema.slots},
        {domain: text for domain, text in schema.domains.items() if domain in domains},
    )
