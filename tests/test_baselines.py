"""MDBT, GLAD, GCE and SpanPtr."""

from dst_cl.testing import BackboneContract
from dst_cl_contrib.baselines.gce import Gce
from dst_cl_contrib.baselines.glad import Glad
from dst_cl_contrib.baselines.mdbt import Mdbt
from dst_cl_contrib.baselines.spanptr import SpanPtr

TINY = {"word_width": 16, "width": 10, "max_length": 32}
LISTED = {**TINY, "word_pieces": ""}


class TestGlad(BackboneContract):
    component = Glad(**LISTED)


class TestGce(BackboneContract):
    component = Gce(**LISTED)


class TestMdbt(BackboneContract):
    component = Mdbt(**LISTED)


class TestSpanPtr(BackboneContract):
    component = SpanPtr(**TINY)
