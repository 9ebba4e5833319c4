"""The bundled parser of typed values."""

from datetime import datetime

from dst_cl import Dialogue, Scalar, Schema, SlotType, ValueParser
from dst_cl_plugins.values.readings import readings
from dst_cl_plugins.values.spelling import with_spellings


class Parser(ValueParser):
    """Numbers by text2num, and dates and times by dateparser, in seven European languages."""

    name = "dateparser"
    generic = True

    def parse(self, text: str, kind: SlotType, now: datetime) -> Scalar | None:
        meanings = readings(text, kind, now)
        return next(iter(meanings)) if len(meanings) == 1 else None

    def spell(self, dialogue: Dialogue, schema: Schema) -> Dialogue:
        return with_spellings(dialogue, schema)
