"""The bundled parser of typed values."""

from datetime import datetime

from dst_cl import Context, Dialogue, Scalar, Schema, SlotType, ValueParser
from dst_cl_plugins.values.context import completed
from dst_cl_plugins.values.readings import readings
from dst_cl_plugins.values.spelling import with_spellings


class Parser(ValueParser):
    """Numbers, dates, times and durations, in seven European languages."""

    name = "european"
    generic = True

    def parse(self, text: str, kind: SlotType, now: datetime) -> Scalar | None:
        return self.parse_slot(text, kind, now, "")

    def parse_slot(self, text: str, kind: SlotType, now: datetime, about: str) -> Scalar | None:
        meanings = readings(text, kind, now, about)
        return meanings.pop() if len(meanings) == 1 else None

    def complete(self, text: str, kind: SlotType, now: datetime, context: Context) -> str:
        return completed(text, kind, now, context)

    def spell(self, dialogue: Dialogue, schema: Schema) -> Dialogue:
        return with_spellings(dialogue, schema)
