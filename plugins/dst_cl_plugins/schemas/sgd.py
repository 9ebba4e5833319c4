"""The `schema.json` of the Schema-Guided Dialogue data set, and of MultiWOZ 2.2."""

from pathlib import Path

from dst_cl import Schema, SchemaFormat, read_json, reading
from dst_cl_plugins.formats.sgd import check_intents, read_slot_schema


class SgdSchema(SchemaFormat):
    """SGD's schema.json: a service is a domain."""

    name = "sgd"

    def read(self, path: Path) -> Schema | None:
        services = read_json(path) if path.suffix.lower() == ".json" else None
        first = services[0] if isinstance(services, list) and services else None
        if not (isinstance(first, dict) and "service_name" in first):
            return None
        with reading(path, "an SGD schema"):
            check_intents(services)
        return read_slot_schema(path)
