"""The entry point of the backbones from outside the two papers."""

from dst_cl import Component, hookimpl
from dst_cl_contrib.baselines.gce import Gce
from dst_cl_contrib.baselines.glad import Glad
from dst_cl_contrib.baselines.mdbt import Mdbt
from dst_cl_contrib.baselines.spanptr import SpanPtr
from dst_cl_contrib.legacy.pointer_v1.backbone import PointerV1
from dst_cl_contrib.pointer.backbone import Pointer
from dst_cl_contrib.t5.backbone import T5


@hookimpl
def dst_cl_components() -> list[type[Component]]:
    return [Pointer, T5, Mdbt, Glad, Gce, SpanPtr, PointerV1]
