"""Dialogue state trackers that keep learning new domains without forgetting old ones.

The public names are those imported below, and those that installed commands export, such as
`compare`. They load on first use, so that importing the package does not import PyTorch.
"""

import ast
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from dst_cl._version import __version__ as __version__
from dst_cl.registry import installed_exports

# `X as X` marks a name as exported.
if TYPE_CHECKING:
    from dst_cl.config.benchmarks import load_schema as load_schema
    from dst_cl.config.layers import read_layer as read_layer
    from dst_cl.config.plan import Plan as Plan
    from dst_cl.config.plan import make_plan as make_plan
    from dst_cl.config.settings import TableOptions as TableOptions
    from dst_cl.config.upgrade import with_former_defaults as with_former_defaults
    from dst_cl.data.calls import Call as Call
    from dst_cl.data.dialogues import DONTCARE as DONTCARE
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
    from dst_cl.data.functions import FunctionSchema as FunctionSchema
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
    from dst_cl.errors import TrainingError as TrainingError
    from dst_cl.errors import printable as printable
    from dst_cl.errors import unknown as unknown
    from dst_cl.evaluation.calibration import calibration_error as calibration_error
    from dst_cl.evaluation.predictions import Prediction as Prediction
    from dst_cl.evaluation.scorer import Scores as Scores
    from dst_cl.evaluation.scorer import score_predictions as score_predictions
    from dst_cl.hooks.backbone import Backbone as Backbone
    from dst_cl.hooks.backbone import Choice as Choice
    from dst_cl.hooks.backbone import Exchange as Exchange
    from dst_cl.hooks.backbone import Tracked as Tracked
    from dst_cl.hooks.command import Command as Command
    from dst_cl.hooks.command import fail as fail
    from dst_cl.hooks.component import Component as Component
    from dst_cl.hooks.component import split_names as split_names
    from dst_cl.hooks.distiller import Distiller as Distiller
    from dst_cl.hooks.memory import Candidates as Candidates
    from dst_cl.hooks.memory import MemoryPolicy as MemoryPolicy
    from dst_cl.hooks.method import Method as Method
    from dst_cl.hooks.method import Preset as Preset
    from dst_cl.hooks.observer import Observer as Observer
    from dst_cl.hooks.regularizer import Regularizer as Regularizer
    from dst_cl.hooks.schemas import Context as Context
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
    from dst_cl.model.inspector import Inspector as Inspector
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
    from dst_cl.training.pipeline import Pipeline as Pipeline
    from dst_cl.workflows.learn.gate import RegressionError as RegressionError
    from dst_cl.workflows.learn.learn import learn as learn
    from dst_cl.workflows.run.results import Results as Results
    from dst_cl.workflows.run.run import run as run

# Type checkers read the imports above, and so does this, so that there is only one table.
_TARGETS = {
    alias.name: f"{statement.module}:{alias.name}"
    for block in ast.parse(Path(__file__).read_bytes()).body
    if isinstance(block, ast.If)
    for statement in block.body
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}


def __dir__() -> list[str]:
    return sorted({*_TARGETS, *dict(installed_exports()), "__version__"})


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    for known, target in chain(_TARGETS.items(), () if name[0] == "_" else installed_exports()):
        if known == name:
            return globals().setdefault(name, resolve_name(target))
    raise AttributeError(f"module 'dst_cl' has no attribute '{name}'")
