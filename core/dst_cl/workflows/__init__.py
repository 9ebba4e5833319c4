"""`run` and `learn`, the two workflows around `Pipeline`."""

from dst_cl.workflows.arguments import refuse_empty as refuse_empty
from dst_cl.workflows.arguments import table_layer as table_layer
from dst_cl.workflows.learn.gate import FunctionComparison as FunctionComparison
from dst_cl.workflows.learn.gate import TaskComparison as TaskComparison
from dst_cl.workflows.learn.learn import Learned as Learned
from dst_cl.workflows.run.folder import MAY_CHANGE as MAY_CHANGE
from dst_cl.workflows.run.folder import Journal as Journal
from dst_cl.workflows.run.folder import RunFolder as RunFolder
from dst_cl.workflows.run.observers import Observers as Observers
from dst_cl.workflows.run.observers import chosen_observers as chosen_observers
from dst_cl.workflows.run.results import StepResult as StepResult
from dst_cl.workflows.run.run import model_fingerprint as model_fingerprint
from dst_cl.workflows.run.run import model_layer as model_layer
from dst_cl.workflows.run.stream import check_stream as check_stream
