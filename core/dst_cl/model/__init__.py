"""The tracker, a conversation with it, and its storage."""

from dst_cl.model.devices import Compute as Compute
from dst_cl.model.devices import choose_device as choose_device
from dst_cl.model.devices import keep_freed_memory as keep_freed_memory
from dst_cl.model.growth import rename as rename
from dst_cl.model.growth import trained_digests as trained_digests
from dst_cl.model.moments import zoned as zoned
from dst_cl.model.storage.atomic import check_free as check_free
from dst_cl.model.storage.atomic import staged as staged
from dst_cl.model.storage.dialogues import STORED as STORED
from dst_cl.model.storage.dialogues import read_stored as read_stored
from dst_cl.model.storage.dialogues import write_stored as write_stored
from dst_cl.model.storage.manifest import read_manifest as read_manifest
