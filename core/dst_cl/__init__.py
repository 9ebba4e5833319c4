"""Dialogue state trackers that keep learning new domains without forgetting old ones.

The names in `__all__` are the public interface. They load on first use, so that importing the
package does not import PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dst_cl._version import __version__

if TYPE_CHECKING:
    from dst_cl.api.learn import Learned, learn
    from dst_cl.api.predict import Evaluation, evaluate, predict
    from dst_cl.api.run import run
    from dst_cl.config.benchmarks import load_benchmark, load_schema, read_dialogues
    from dst_cl.data.dialogues import DONTCARE, SPLITS, Dialogue, Turn, domain_of
    from dst_cl.data.files import read_json, read_lines, read_records, reading
    from dst_cl.data.records import MAX_TURNS
    from dst_cl.data.schema import Scalar, Schema, SlotSchema, SlotType
    from dst_cl.data.splits import split_tasks
    from dst_cl.data.streams import Protocol, Scope, Stream, Task
    from dst_cl.errors import InputError, PluginError, TrainingError, printable
    from dst_cl.evaluation.gate import RegressionError, TaskComparison
    from dst_cl.evaluation.mistakes import Mistake
    from dst_cl.evaluation.predictions import Prediction
    from dst_cl.evaluation.results import Results, StepResult
    from dst_cl.evaluation.scorer import Scores, SlotScores
    from dst_cl.hooks.backbone import Backbone, Exchange, Tracked
    from dst_cl.hooks.command import Command
    from dst_cl.hooks.component import Component
    from dst_cl.hooks.distiller import Distiller
    from dst_cl.hooks.memory import Candidates, MemoryPolicy
    from dst_cl.hooks.method import Defaults, Method, Preset
    from dst_cl.hooks.observer import Observer
    from dst_cl.hooks.pretrained import loading_pretrained
    from dst_cl.hooks.regularizer import Regularizer
    from dst_cl.hooks.schemas import SchemaFormat, ValueParser
    from dst_cl.hooks.signals import Loss, Origin, Output, Tap
    from dst_cl.hooks.sources import Archive, Benchmark, Format, Source
    from dst_cl.hooks.step import Example, Interlude, Phase, Step
    from dst_cl.hooks.transfer import to_device
    from dst_cl.hooks.transform import Transform
    from dst_cl.model.conversation import Conversation
    from dst_cl.model.tracker import Tracker
    from dst_cl.registry import Registry, hookimpl
    from dst_cl_tools.comparing.compare import compare
    from dst_cl_tools.data.audit import Audit, Finding, SlotCounts
    from dst_cl_tools.data.download import download
    from dst_cl_tools.data.files import check_data, convert_data, draft_schema
    from dst_cl_tools.many.jobs import Outcome
    from dst_cl_tools.many.run_many import run_many
    from dst_cl_tools.memory import StoredDialogue, list_memory, remove_from_memory
    from dst_cl_tools.reporting.report import report
    from dst_cl_tools.reporting.statistics import Estimate
    from dst_cl_tools.reporting.summary import Summary
    from dst_cl_tools.reporting.tables import SummaryRow, SummaryTable
    from dst_cl_tools.score import score
    from dst_cl_tools.slots import remove_slots, rename_slots

__all__ = [
    "DONTCARE",
    "MAX_TURNS",
    "SPLITS",
    "Archive",
    "Audit",
    "Backbone",
    "Benchmark",
    "Candidates",
    "Command",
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
    "Scalar",
    "Schema",
    "SchemaFormat",
    "Scope",
    "Scores",
    "SlotCounts",
    "SlotSchema",
    "SlotScores",
    "SlotType",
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
    "Transform",
    "Turn",
    "ValueParser",
    "__version__",
    "check_data",
    "compare",
    "convert_data",
    "domain_of",
    "download",
    "draft_schema",
    "evaluate",
    "hookimpl",
    "learn",
    "list_memory",
    "load_benchmark",
    "load_schema",
    "loading_pretrained",
    "predict",
    "printable",
    "read_dialogues",
    "read_json",
    "read_lines",
    "read_records",
    "reading",
    "remove_from_memory",
    "remove_slots",
    "rename_slots",
    "report",
    "run",
    "run_many",
    "score",
    "split_tasks",
    "to_device",
]

# This table is the one place where the core names a tool.
_MODULES = {
    "dst_cl.api.learn": ("Learned", "learn"),
    "dst_cl.api.predict": ("Evaluation", "evaluate", "predict"),
    "dst_cl.api.run": ("run",),
    "dst_cl.config.benchmarks": ("load_benchmark", "load_schema", "read_dialogues"),
    "dst_cl.data.dialogues": ("DONTCARE", "SPLITS", "Dialogue", "Turn", "domain_of"),
    "dst_cl.data.files": ("read_json", "read_lines", "read_records", "reading"),
    "dst_cl.data.records": ("MAX_TURNS",),
    "dst_cl.data.schema": ("Scalar", "Schema", "SlotSchema", "SlotType"),
    "dst_cl.data.splits": ("split_tasks",),
    "dst_cl.data.streams": ("Protocol", "Scope", "Stream", "Task"),
    "dst_cl.errors": ("InputError", "PluginError", "TrainingError", "printable"),
    "dst_cl.evaluation.gate": ("RegressionError", "TaskComparison"),
    "dst_cl.evaluation.mistakes": ("Mistake",),
    "dst_cl.evaluation.predictions": ("Prediction",),
    "dst_cl.evaluation.results": ("Results", "StepResult"),
    "dst_cl.evaluation.scorer": ("Scores", "SlotScores"),
    "dst_cl.hooks.backbone": ("Backbone", "Exchange", "Tracked"),
    "dst_cl.hooks.command": ("Command",),
    "dst_cl.hooks.component": ("Component",),
    "dst_cl.hooks.distiller": ("Distiller",),
    "dst_cl.hooks.memory": ("Candidates", "MemoryPolicy"),
    "dst_cl.hooks.method": ("Defaults", "Method", "Preset"),
    "dst_cl.hooks.observer": ("Observer",),
    "dst_cl.hooks.pretrained": ("loading_pretrained",),
    "dst_cl.hooks.regularizer": ("Regularizer",),
    "dst_cl.hooks.schemas": ("SchemaFormat", "ValueParser"),
    "dst_cl.hooks.signals": ("Loss", "Origin", "Output", "Tap"),
    "dst_cl.hooks.sources": ("Archive", "Benchmark", "Format", "Source"),
    "dst_cl.hooks.step": ("Example", "Interlude", "Phase", "Step"),
    "dst_cl.hooks.transfer": ("to_device",),
    "dst_cl.hooks.transform": ("Transform",),
    "dst_cl.model.conversation": ("Conversation",),
    "dst_cl.model.tracker": ("Tracker",),
    "dst_cl.registry": ("Registry", "hookimpl"),
    "dst_cl_tools.comparing.compare": ("compare",),
    "dst_cl_tools.data.audit": ("Audit", "Finding", "SlotCounts"),
    "dst_cl_tools.data.download": ("download",),
    "dst_cl_tools.data.files": ("check_data", "convert_data", "draft_schema"),
    "dst_cl_tools.many.jobs": ("Outcome",),
    "dst_cl_tools.many.run_many": ("run_many",),
    "dst_cl_tools.memory": ("StoredDialogue", "list_memory", "remove_from_memory"),
    "dst_cl_tools.reporting.report": ("report",),
    "dst_cl_tools.reporting.statistics": ("Estimate",),
    "dst_cl_tools.reporting.summary": ("Summary",),
    "dst_cl_tools.reporting.tables": ("SummaryRow", "SummaryTable"),
    "dst_cl_tools.score": ("score",),
    "dst_cl_tools.slots": ("remove_slots", "rename_slots"),
}


def __dir__() -> list[str]:
    return list(__all__)


if not TYPE_CHECKING:  # Type checkers would take every misspelt name for one that this supplies.

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'dst_cl' has no attribute '{name}'")
