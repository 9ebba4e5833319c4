"""What a table's protocol and metrics mean, for a reader who has only the page."""

from attrs import asdict

from dst_cl_tools.reporting.metrics import heading_of
from dst_cl_tools.reporting.tables import SummaryTable

_PROTOCOL = {
    "scope all": "Every slot so far is tracked, with no hint of the domain.",
    "scope given": "The tracker is told each dialogue's domains.",
    "matching first": "A value must equal the first gold spelling, whatever its case.",
    "matching any": "A value may equal any listed gold spelling, whatever its case.",
    "state accumulated": "A turn's state holds every domain of the dialogue so far.",
    "state framed": "A turn's state holds only the domains that are annotated in that turn. The "
    "tracker must work out which they are.",
    "state active": "A turn's state holds only the domains that are annotated in that turn. "
    "Predictions are cut to them.",
    "selection current": "Each task's epoch is chosen on its own dev set and the memory.",
    "selection seen": "Each task's epoch is chosen on the dev sets of all tasks so far.",
    "selection none": "Each task's last epoch is kept.",
}
_JGA = "Joint goal accuracy: the percentage of turns whose predicted state is exactly the gold one."
METRICS = {
    "whole_jga": "JGA over the turns of all tasks, after the last step.",
    "average_jga": "The mean, over steps, of the JGA on all tasks so far.",
    "mean_task_jga": "The unweighted mean of the tasks' JGAs after the last step.",
    "held_out_jga": "JGA over the turns of all tasks that are scored and never taught.",
    "whole_jga_any": "Whole JGA where any listed spelling of a value counts.",
    "slot_accuracy": "The percentage of (turn, slot) pairs in scope that are right, empty or not.",
    "slot_f1": "F1 over filled slots, after the last step.",
    "forgetting": "An old task's best earlier JGA less its last, averaged. Lower is better.",
    "backward_transfer": "An old task's last JGA less that just after it was learned, averaged.",
    "forward_transfer": "A task's JGA just before it is learned, averaged.",
    "train_minutes": "Without evaluation. It depends on the machine and on its other work.",
    "parameters": "Of the last model, trained or frozen.",
    "stored_bytes": "The memory, and whatever else the method keeps besides the model.",
    "model_bytes": "The saved model's whole folder.",
    "task_jga": "Of one task, after the last step. A held-out task is never taught.",
    "task_slot_accuracy": "Of one task, after the last step.",
}


def glossary(table: SummaryTable) -> dict[str, str]:
    """Return the meaning of each term that the table's caption, columns and plots use."""
    used = {f"{key} {value}" for key, value in asdict(table.protocol).items()}
    metrics = [key.partition(":")[0] for key in table.columns]
    metrics += ["forgetting"] * ("forgetting" in table.rows[0].figures)
    return {
        **{term: meaning for term, meaning in _PROTOCOL.items() if term in used},
        "Step": "The learning of one task, after which all tasks so far are scored.",
        "JGA": _JGA,
        **{heading_of(metric): METRICS[metric] for metric in metrics},
    }
