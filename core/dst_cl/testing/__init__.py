"""The conformance kit. Subclass the class for your hook, and pytest checks its contract:

    class TestLongest(MemoryPolicyContract):
        component = Longest()

It needs the `testing` extra.
"""

from dst_cl.testing.backbones import BackboneContract
from dst_cl.testing.commands import CommandContract
from dst_cl.testing.distillers import DistillerContract
from dst_cl.testing.memory import MemoryPolicyContract
from dst_cl.testing.regularizers import RegularizerContract
from dst_cl.testing.toy import ToyBackbone, ToyBenchmark
from dst_cl.testing.transforms import TransformContract

__all__ = [
    "BackboneContract",
    "CommandContract",
    "DistillerContract",
    "MemoryPolicyContract",
    "RegularizerContract",
    "ToyBackbone",
    "ToyBenchmark",
    "TransformContract",
]
