"""Dialogues in: the data model and its files."""

from dst_cl.data.dialogues import SPLITS as SPLITS
from dst_cl.data.dialogues import ByTask as ByTask
from dst_cl.data.dialogues import domains_of as domains_of
from dst_cl.data.dialogues import normalized as normalized
from dst_cl.data.documents import converter as converter
from dst_cl.data.files import ENCODING as ENCODING
from dst_cl.data.files import PathLike as PathLike
from dst_cl.data.records import MAX_TURNS as MAX_TURNS
from dst_cl.data.records import MAX_UTTERANCE as MAX_UTTERANCE
from dst_cl.data.records import members as members
from dst_cl.data.records import text as text
from dst_cl.data.records import to_record as to_record
from dst_cl.data.schema import Parse as Parse
from dst_cl.data.schema import items_of as items_of
from dst_cl.data.slot_names import Renaming as Renaming
from dst_cl.data.slot_names import SlotNames as SlotNames
from dst_cl.data.streams import slots_of as slots_of
from dst_cl.data.streams import value_digest as value_digest
from dst_cl.data.user_tasks import with_known_slot_names as with_known_slot_names
from dst_cl.data.validation import validator as validator
