"""The hook for warnings about users' data, and for the analysis of a finished run."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dst_cl.data.dialogues import Dialogue
from dst_cl.data.streams import Task
from dst_cl.evaluation.predictions import Prediction
from dst_cl.hooks.component import Component
from dst_cl.hooks.sources import Source
from dst_cl.model.tracker import Tracker


class Inspector(Component):
    """Looks at data and trackers, and changes neither. Every registered inspector is asked."""

    kind = "inspector"

    def label_warnings(self, dialogues: Sequence[Dialogue], source: Source) -> Iterable[str]:
        """Return warnings about users' own dialogues, before anything trains on them."""
        return ()

    def task_warnings(self, tracker: Tracker, task: Task) -> Iterable[str]:
        """Return warnings about `task`, once `learn` has taught it to the tracker."""
        return ()

    def requests(self, tracker: Tracker, function: str) -> Iterable[Dialogue]:
        """Return requests made from the definition of the function with this domain.

        Their turns name it as their `function`. `learn --from` checks that they still reach it.
        """
        return ()

    def analyse(
        self, tracker: Tracker, predictions: Sequence[Prediction], tasks: Sequence[Task], split: str
    ) -> Mapping[str, Any]:
        """Return JSON data for `analysis.json`, from the last predictions for that split."""
        return {}
