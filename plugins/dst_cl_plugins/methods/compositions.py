"""Methods that are only a choice of components."""

from dst_cl import Method


class FineTune(Method):
    """Train on each new task alone. The lower bound."""

    name = "finetune"


class Ewc(Method):
    """Elastic weight consolidation (Kirkpatrick et al., 2017), with no replay."""

    name = "ewc"
    regularizer = ("ewc",)


class SynapticIntelligence(Method):
    """Synaptic Intelligence (Zenke et al., 2017), with no replay."""

    name = "si"
    regularizer = ("si",)


class Tasl(Method):
    """Task skill localization and consolidation (Feng et al., 2024), with no replay."""

    name = "tasl"
    regularizer = ("tasl",)


class OrthogonalLora(Method):
    """O-LoRA (Wang et al., 2023), with no replay."""

    name = "olora"
    transform = ("olora",)


class Lwf(Method):
    """Learning without Forgetting (Li and Hoiem, 2017), with no replay."""

    name = "lwf"
    distill = ("lwf",)


class Gem(Method):
    """Gradient episodic memory (Lopez-Paz and Ranzato, 2017), with no replay."""

    name = "gem"
    memory = "random"
    regularizer = ("gem",)


class AveragedGem(Method):
    """Averaged GEM (Chaudhry et al., 2019), with no replay."""

    name = "agem"
    memory = "random"
    regularizer = ("agem",)


class Emr(Method):
    """Replay a random memory (Wang et al., 2019)."""

    name = "emr"
    memory = "random"
    replay = True


class Kpn(Method):
    """Knowledge Preservation Networks (Liu et al., 2021)."""

    name = "kpn"
    memory = "multiproto"
    replay = True
    distill = ("efd", "cpd", "dfd", "gpd")


class KpnEncoder(Method):
    """KPN without its decoder losses, for backbones that have no token decoder."""

    name = "kpn-encoder"
    memory = "multiproto"
    replay = True
    distill = ("efd", "cpd")
