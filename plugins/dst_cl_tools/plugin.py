"""The entry point of the bundled tools. `--help` imports it, so it loads them only on demand."""

from dst_cl import Command, Component, hookimpl


@hookimpl
def dst_cl_components() -> list[type[Component]]:
    from dst_cl_tools.inspecting.analysis import ErrorInspector
    from dst_cl_tools.inspecting.labels import LabelInspector
    from dst_cl_tools.inspecting.novelty import NoveltyInspector
    from dst_cl_tools.inspecting.requests import RequestInspector

    return [LabelInspector, NoveltyInspector, ErrorInspector, RequestInspector]


@hookimpl
def dst_cl_commands() -> list[Command]:
    return [
        Command(
            "learn",
            "dst_cl_tools.commands.learn:learn",
            "Train a tracker on your own dialogues, or add them to a saved one.",
        ),
        Command(
            "run",
            "dst_cl_tools.commands.run:run",
            "Learn a stream of tasks, and score all tasks so far after each.",
        ),
        Command(
            "evaluate",
            "dst_cl_tools.commands.predict:evaluate",
            "Score a model on labelled dialogues, and show where it goes wrong.",
            exports=("dst_cl_tools.predict:evaluate",),
        ),
        Command(
            "predict",
            "dst_cl_tools.commands.predict:predict",
            "Print the state after each turn, as JSON Lines.",
            exports=("dst_cl_tools.predict:predict",),
        ),
        Command(
            "review",
            "dst_cl_tools.commands.review:review",
            "Pick the unlabelled dialogues most worth a look, and label them as predicted.",
            exports=("dst_cl_tools.review:review",),
        ),
        Command(
            "track",
            "dst_cl_tools.commands.track:track",
            "Type a dialogue, and watch its state change.",
        ),
        Command(
            "memory",
            "dst_cl_tools.commands.memory:memory",
            "See and erase the dialogues that a model holds.",
            exports=(
                "dst_cl_tools.memory:list_memory",
                "dst_cl_tools.memory:remove_from_memory",
            ),
        ),
        Command(
            "score",
            "dst_cl_tools.commands.score:score",
            "Score a file of predictions.",
            exports=("dst_cl_tools.score:score", "dst_cl_plugins.formats.records:read_records"),
        ),
        Command(
            "plugins",
            "dst_cl_tools.commands.plugins:plugins",
            "List the installed components, and the package that each comes from.",
        ),
        Command(
            "compare",
            "dst_cl_tools.commands.compare:compare",
            "Run methods over seeds, and say which is better and by how much.",
            exports=(
                "dst_cl_tools.comparing.compare:compare",
                "dst_cl_tools.many.run_many:run_many",
                "dst_cl_tools.many.jobs:Outcome",
            ),
        ),
        Command(
            "report",
            "dst_cl_tools.commands.compare:report",
            "Summarise finished runs, in tables and in one HTML file.",
            exports=(
                "dst_cl_tools.reporting.report:report",
                "dst_cl_tools.reporting.summary:Summary",
                "dst_cl_tools.reporting.statistics:Estimate",
            ),
        ),
        Command(
            "starter",
            "dst_cl_contrib.pointer.training.command:starter",
            "Train a starter for the pointer from public dialogues.",
        ),
        Command(
            "data",
            "dst_cl_tools.commands.data:data",
            "Fetch, inspect and convert dialogues.",
            exports=(
                "dst_cl_tools.data.download:download",
                "dst_cl_tools.data.files:check_data",
                "dst_cl_tools.data.files:convert_data",
                "dst_cl_tools.data.files:draft_schema",
                "dst_cl_tools.data.loading:load_benchmark",
                "dst_cl_tools.data.loading:read_dialogues",
            ),
        ),
        Command(
            "slots",
            "dst_cl_tools.commands.slots:slots",
            "List, rename and remove slots.",
            exports=(
                "dst_cl_tools.slots:rename_slots",
                "dst_cl_tools.slots:remove_slots",
            ),
        ),
        Command(
            "serve",
            "dst_cl_tools.commands.serve:serve",
            "Track conversations over HTTP, and talk to the model on a page.",
        ),
    ]
