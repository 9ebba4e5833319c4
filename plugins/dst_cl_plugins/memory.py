"""Memory policies: which of a task's dialogues are worth keeping."""

import warnings
from collections.abc import Sequence

import torch
from attrs import frozen
from torch import Tensor

from dst_cl import Candidates, MemoryPolicy


def _ascending(values: Tensor) -> list[int]:
    return values.argsort(stable=True).tolist()


class RandomMemory(MemoryPolicy):
    """A seeded shuffle."""

    name = "random"

    def rank(self, candidates: Candidates, quota: int) -> Sequence[int]:
        count = len(candidates.dialogues)
        return candidates.rng.sample(range(count), count)


class ICaRL(MemoryPolicy):
    """Dialogues whose mean stays close to the task's one prototype (Rebuffi et al., 2017)."""

    name = "icarl"
    requires = frozenset({"summary"})

    @frozen
    class Options:
        herding: bool = True
        """If false, rank each dialogue by its own distance to the prototype."""

    def rank(self, candidates: Candidates, quota: int) -> Sequence[int]:
        vectors = candidates.vectors("summary")
        offsets = vectors - vectors.mean(dim=0)
        if not self.options.herding:
            return _ascending(offsets.norm(dim=1))
        chosen: list[int] = []
        while len(chosen) < quota:
            distances = (offsets[chosen].sum(dim=0) + offsets).norm(dim=1)
            distances[chosen] = torch.inf
            chosen.append(int(distances.argmin()))
        return chosen


class KMeansMemory(MemoryPolicy):
    """The dialogue nearest the centre of each cluster, largest cluster first."""

    name = "kmeans"
    requires = frozenset({"summary"})

    def rank(self, candidates: Candidates, quota: int) -> Sequence[int]:
        from sklearn.cluster import KMeans  # It takes a second to import.
        from sklearn.exceptions import ConvergenceWarning

        vectors = candidates.vectors("summary").double().numpy()
        clustering = KMeans(quota, n_init=3, random_state=candidates.rng.getrandbits(32))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            distances = torch.from_numpy(clustering.fit_transform(vectors))
        sizes = torch.from_numpy(clustering.labels_).bincount(minlength=quota)
        chosen: list[int] = []
        for cluster in _ascending(-sizes):
            chosen.append(int(distances[:, cluster].argmin()))
            distances[chosen[-1]] = torch.inf  # Identical dialogues make centres coincide.
        return chosen


class MultiPrototype(MemoryPolicy):
    """Dialogues close to one prototype for each slot (KPN, equation 3)."""

    name = "multiproto"
    requires = frozenset({"slot_features"})

    def rank(self, candidates: Candidates, quota: int) -> Sequence[int]:
        vectors = candidates.slot_vectors("slot_features")
        prototypes = vectors.mean(dim=0)
        return _ascending((vectors - prototypes).norm(dim=2).mean(dim=1))
