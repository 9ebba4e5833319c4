"""Dialogue state trackers that keep learning new domains without forgetting old ones.

The names in `__all__` are the public interface. They load on first use, so that importing the
package does not import PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dst_cl._version import __version__

if TYPE_CHECKING:
    from dst_cl_tools.comparing.compare import compare
    from dst_cl.config.benchmarks import load_benchmark, read_dialogues
    from dst_cl_tools.data.audit import Audit, Finding, SlotCounts
    from dst_cl.data.dialogues import DONTCARE, SPLITS, Dialogue, Turn, domain_of
    from dst_cl.data.files import read_json, read_lines, read_records, reading
    from dst_cl.data.schema import Schema, SlotSchema
    from dst_cl.data.streams import Protocol, Scope, Stream, Task
    from dst_cl.api.predict import Evaluation, evaluate, predict
    from dst_cl.api.memory import StoredDialogue, list_memory, remove_from_memory
    from dst_cl.evaluation.gate import RegressionError, TaskComparison
    from dst_cl.api.learn import Learned, learn
    from dst_cl_tools.data.files import check_data, convert_data
    from dst_cl.errors import InputError, PluginError, TrainingError
    from dst_cl.hooks.backbone import Backbone, Exchange, Tracked
    from dst_cl.hooks.component import Component
    from dst_cl.hooks.distiller import Distiller
    from dst_cl.hooks.memory import Candidates, MemoryPolicy
    from dst_cl.hooks.method import Defaults, Method, Preset
    from dst_cl.hooks.observer import Observer
    from dst_cl.hooks.pretrained import loading_pretrained
    from dst_cl.hooks.regularizer import Regularizer
    from dst_cl.hooks.signals import Loss, Origin, Output, Tap
    from dst_cl.hooks.sources import Archive, Benchmark, Format, Source
    from dst_cl.hooks.step import Example, Interlude, Phase, Step
    from dst_cl.hooks.transfer import to_device
    from dst_cl.model.conversation import Conversation
    from dst_cl.model.tracker import Tracker
    from dst_cl.registry import Registry, hookimpl
    from dst_cl_tools.reporting.report import report
    from dst_cl_tools.reporting.statistics import Estimate
    from dst_cl_tools.reporting.summary import Summary
    from dst_cl_tools.reporting.tables import SummaryRow, SummaryTable
    from dst_cl_tools.data.download import download
    from dst_cl_tools.many.jobs import Outcome
    from dst_cl_tools.many.run_many import run_many
    from dst_cl.api.score import score
    from dst_cl.evaluation.results import Results, StepResult
    from dst_cl.api.run import run
    from dst_cl.evaluation.mistakes import Mistake
    from dst_cl.evaluation.predictions import Prediction
    from dst_cl.evaluation.scorer import Scores, SlotScores

__all__ = [
    "DONTCARE",
    "SPLITS",
    "Archive",
    "Audit",
    "Backbone",
    "Benchmark",
    "Candidates",
    "Component",
    "Conversation",
    "Defaults",
    "Dialogue",
    "Distiller",
    "Estimate",
    "Evaluation",
    "Example",
    "Exchange",
    "Finding",
    "Format",
    "InputError",
    "Interlude",
    "Learned",
    "Loss",
    "MemoryPolicy",
    "Method",
    "Mistake",
    "Observer",
    "Origin",
    "Outcome",
    "Output",
    "Phase",
    "PluginError",
    "Prediction",
    "Preset",
    "Protocol",
    "Registry",
    "RegressionError",
    "Regularizer",
    "Results",
    "Schema",
    "Scope",
    "Scores",
    "SlotCounts",
    "SlotSchema",
    "SlotScores",
    "Source",
    "Step",
    "StepResult",
    "StoredDialogue",
    "Stream",
    "Summary",
    "SummaryRow",
    "SummaryTable",
    "Tap",
    "Task",
    "TaskComparison",
    "Tracked",
    "Tracker",
    "TrainingError",
    "Turn",
    "__version__",
    "check_data",
    "compare",
    "convert_data",
    "domain_of",
    "download",
    "evaluate",
    "hookimpl",
    "learn",
    "list_memory",
    "load_benchmark",
    "loading_pretrained",
    "predict",
    "read_dialogues",
    "read_json",
    "read_lines",
    "read_records",
    "reading",
    "remove_from_memory",
    "report",
    "run",
    "run_many",
    "score",
    "to_device",
]

_HOMES = {
    "comparing.compare": ("compare",),
    "config.benchmarks": ("load_benchmark", "read_dialogues"),
    "data.dialogues": ("DONTCARE", "SPLITS", "Dialogue", "Turn", "domain_of"),
    "data.files": ("read_json", "read_lines", "read_records", "reading"),
    "data.schema": ("Schema", "SlotSchema"),
    "data.streams": ("Protocol", "Scope", "Stream", "Task"),
    "data.audit": ("Audit", "Finding", "SlotCounts"),
    "deployment.applying": ("Evaluation", "evaluate", "predict"),
    "deployment.erasing": ("StoredDialogue", "list_memory", "remove_from_memory"),
    "deployment.gate": ("TaskComparison", "RegressionError"),
    "deployment.learn": ("Learned", "learn"),
    "deployment.preparing": ("check_data", "convert_data"),
    "learning.conversation": ("Conversation",),
    "errors": ("InputError", "PluginError", "TrainingError"),
    "hooks.backbone": ("Backbone", "Exchange", "Tracked"),
    "hooks.component": ("Component",),
    "hooks.distiller": ("Distiller",),
    "hooks.memory": ("Candidates", "MemoryPolicy"),
    "hooks.method": ("Defaults", "Method", "Preset"),
    "hooks.observer": ("Observer",),
    "hooks.pretrained": ("loading_pretrained",),
    "hooks.regularizer": ("Regularizer",),
    "hooks.signals": ("Loss", "Origin", "Output", "Tap"),
    "hooks.sources": ("Archive", "Benchmark", "Format", "Source"),
    "hooks.step": ("Example", "Interlude", "Phase", "Step"),
    "hooks.transfer": ("to_device",),
    "learning.tracker": ("Tracker",),
    "registry": ("Registry", "hookimpl"),
    "reporting.report": ("report",),
    "reporting.statistics": ("Estimate",),
    "reporting.summary": ("Summary",),
    "reporting.tables": ("SummaryRow", "SummaryTable"),
    "runs.download": ("download",),
    "runs.jobs": ("Outcome",),
    "runs.many": ("run_many",),
    "runs.rescoring": ("score",),
    "runs.results": ("Results", "StepResult"),
    "runs.run": ("run",),
    "scoring.mistakes": ("Mistake",),
    "scoring.predictions": ("Prediction",),
    "scoring.scorer": ("Scores", "SlotScores"),
}


def __dir__() -> list[str]:
    return list(__all__)


if not TYPE_CHECKING:  # Type checkers would take every misspelt name for one that this supplies.

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"dst_cl.{module}"), name)
        raise AttributeError(f"module 'dst_cl' has no attribute '{name}'")
