"""Methods that are only a choice of components."""

from dst_cl import Method


class FineTune(Method):
    """Train on each new task alone. The lower bound."""

    name = "finetune"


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
