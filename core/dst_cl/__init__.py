"""Dialogue state trackers that keep learning new domains without forgetting old ones.

The names that are imported below are the public interface. They load on first use, so that
importing the package does not import PyTorch.
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dst_cl._version import __version__ as __version__

# This table is the one place where the core names a plugin. `X as X` marks a name as exported.
if TYPE_CHECKING:
    from dst_cl.api.pipeline import Pipeline as Pipeline
    from dst_cl.config.benchmarks import load_schema as load_schema
    from dst_cl.config.layers import read_layer as read_layer
    from dst_cl.config.plan import Plan as Plan
    from dst_cl.config.plan import make_plan as make_plan
    from dst_cl.config.settings import TableOptions as TableOptions
    from dst_cl.config.upgrade import with_former_defaults as with_former_defaults
    from dst_cl.data.dialogues import DONTCARE as DONTCARE
    from dst_cl.data.dialogues import SPLITS as SPLITS
    from dst_cl.data.dialogues import Dialogue as Dialogue
    from dst_cl.data.dialogues import Turn as Turn
    from dst_cl.data.dialogues import domain_of as domain_of
    from dst_cl.data.dialogues import text_digest as text_digest
    from dst_cl.data.documents import FORMAT as FORMAT
    from dst_cl.data.documents import read_document as read_document
    from dst_cl.data.files import read_json as read_json
    from dst_cl.data.files import read_lines as read_lines
    from dst_cl.data.files import read_start as read_start
    from dst_cl.data.files import read_text as read_text
    from dst_cl.data.files import reading as reading
    from dst_cl.data.records import MAX_TURNS as MAX_TURNS
    from dst_cl.data.schema import Scalar as Scalar
    from dst_cl.data.schema import Schema as Schema
    from dst_cl.data.schema import SlotSchema as SlotSchema
    from dst_cl.data.schema import SlotType as SlotType
    from dst_cl.data.splits import split_tasks as split_tasks
    from dst_cl.data.streams import Protocol as Protocol
    from dst_cl.data.streams import Scope as Scope
    from dst_cl.data.streams import Stream as Stream
    from dst_cl.data.streams import Task as Task
    from dst_cl.data.user_tasks import are_corrections as are_corrections
    from dst_cl.data.user_tasks import mark_unlabelled as mark_unlabelled
    from dst_cl.data.user_tasks import name_key as name_key
    from dst_cl.errors import InputError as InputError
    from dst_cl.errors import PluginError as PluginError
    from dst_cl.errors import TrainingError as TrainingError
    from dst_cl.errors import printable as printable
    from dst_cl.errors import unknown as unknown
    from dst_cl.evaluation.calibration import calibration_error as calibration_error
    from dst_cl.evaluation.predictions import Prediction as Prediction
    from dst_cl.evaluation.scorer import Scores as Scores
    from dst_cl.evaluation.scorer import SlotScores as SlotScores
    from dst_cl.evaluation.scorer import score_predictions as score_predictions
    from dst_cl.hooks.backbone import Backbone as Backbone
    from dst_cl.hooks.backbone import Exchange as Exchange
    from dst_cl.hooks.backbone import Tracked as Tracked
    from dst_cl.hooks.command import Command as Command
    from dst_cl.hooks.command import fail as fail
    from dst_cl.hooks.component import Component as Component
    from dst_cl.hooks.component import split_names as split_names
    from dst_cl.hooks.distiller import Distiller as Distiller
    from dst_cl.hooks.inspector import Inspector as Inspector
    from dst_cl.hooks.memory import Candidates as Candidates
    from dst_cl.hooks.memory import MemoryPolicy as MemoryPolicy
    from dst_cl.hooks.method import Defaults as Defaults
    from dst_cl.hooks.method import Method as Method
    from dst_cl.hooks.method import Preset as Preset
    from dst_cl.hooks.observer import Observer as Observer
    from dst_cl.hooks.regularizer import Regularizer as Regularizer
    from dst_cl.hooks.schemas import SchemaFormat as SchemaFormat
    from dst_cl.hooks.schemas import ValueParser as ValueParser
    from dst_cl.hooks.signals import Loss as Loss
    from dst_cl.hooks.signals import Origin as Origin
    from dst_cl.hooks.signals import Output as Output
    from dst_cl.hooks.signals import Tap as Tap
    from dst_cl.hooks.sources import Archive as Archive
    from dst_cl.hooks.sources import Benchmark as Benchmark
    from dst_cl.hooks.sources import Format as Format
    from dst_cl.hooks.sources import Source as Source
    from dst_cl.hooks.step import Example as Example
    from dst_cl.hooks.step import Interlude as Interlude
    from dst_cl.hooks.step import Phase as Phase
    from dst_cl.hooks.step import Step as Step
    from dst_cl.hooks.transfer import to_device as to_device
    from dst_cl.hooks.transform import Transform as Transform
    from dst_cl.model.conversation import Conversation as Conversation
    from dst_cl.model.storage.atomic import claimed as claimed
    from dst_cl.model.storage.atomic import remove_drafts as remove_drafts
    from dst_cl.model.storage.atomic import write_json as write_json
    from dst_cl.model.storage.atomic import write_json_lines as write_json_lines
    from dst_cl.model.storage.atomic import write_text as write_text
    from dst_cl.model.storage.atomic import writing as writing
    from dst_cl.model.storage.models import ModelInfo as ModelInfo
    from dst_cl.model.tracker import Tracker as Tracker
    from dst_cl.registry import Registry as Registry
    from dst_cl.registry import hookimpl as hookimpl
    from dst_cl.torchrun import is_rank_zero as is_rank_zero
    from dst_cl.torchrun import refuse_torchrun as refuse_torchrun
    from dst_cl.workflows.learn.gate import RegressionError as RegressionError
    from dst_cl.workflows.learn.gate import TaskComparison as TaskComparison
    from dst_cl.workflows.learn.learn import Learned as Learned
    from dst_cl.workflows.learn.learn import learn as learn
    from dst_cl.workflows.run.results import Results as Results
    from dst_cl.workflows.run.results import StepResult as StepResult
    from dst_cl.workflows.run.run import run as run
    from dst_cl_plugins.formats.records import read_records as read_records
    from dst_cl_plugins.toolkit.loading import loading_pretrained as loading_pretrained
    from dst_cl_tools.comparing.compare import compare as compare
    from dst_cl_tools.data.audit import Audit as Audit
    from dst_cl_tools.data.audit import Finding as Finding
    from dst_cl_tools.data.audit import SlotCounts as SlotCounts
    from dst_cl_tools.data.download import download as download
    from dst_cl_tools.data.files import check_data as check_data
    from dst_cl_tools.data.files import convert_data as convert_data
    from dst_cl_tools.data.files import draft_schema as draft_schema
    from dst_cl_tools.data.loading import load_benchmark as load_benchmark
    from dst_cl_tools.data.loading import read_dialogues as read_dialogues
    from dst_cl_tools.inspecting.mistakes import Mistake as Mistake
    from dst_cl_tools.many.jobs import Outcome as Outcome
    from dst_cl_tools.many.run_many import run_many as run_many
    from dst_cl_tools.memory import StoredDialogue as StoredDialogue
    from dst_cl_tools.memory import list_memory as list_memory
    from dst_cl_tools.memory import remove_from_memory as remove_from_memory
    from dst_cl_tools.predict import Evaluation as Evaluation
    from dst_cl_tools.predict import evaluate as evaluate
    from dst_cl_tools.predict import predict as predict
    from dst_cl_tools.reporting.report import report as report
    from dst_cl_tools.reporting.statistics import Estimate as Estimate
    from dst_cl_tools.reporting.summary import Summary as Summary
    from dst_cl_tools.reporting.tables import SummaryRow as SummaryRow
    from dst_cl_tools.reporting.tables import SummaryTable as SummaryTable
    from dst_cl_tools.score import score as score
    from dst_cl_tools.slots import remove_slots as remove_slots
    from dst_cl_tools.slots import rename_slots as rename_slots
else:
    # Type checkers read the imports above, and so does this, so that there is only one table.
    _MODULES = {
        alias.name: statement.module
        for block in ast.parse(Path(__file__).read_bytes()).body
        if isinstance(block, ast.If)
        for statement in block.body
        for alias in statement.names
    }
    __all__ = sorted([*_MODULES, "__version__"])

    def __dir__() -> list[str]:
        return list(__all__)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'dst_cl' has no attribute '{name}'")
        return getattr(import_module(_MODULES[name]), name)
