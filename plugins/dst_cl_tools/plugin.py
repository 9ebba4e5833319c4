"""The entry point of the bundled tools. `--help` imports it, so it loads them only on demand."""

from dst_cl import Command, Component, hookimpl


@hookimpl
def dst_cl_components() -> list[type[Component]]:
    from dst_cl_tools.inspecting.analysis import ErrorInspector
    from dst_cl_tools.inspecting.labels import LabelInspector
    from dst_cl_tools.inspecting.novelty import NoveltyInspector

    return [LabelInspector, NoveltyInspector, ErrorInspector]


@hookimpl
def dst_cl_commands() -> list[Command]:
    return [
        Command(
            "evaluate",
            "dst_cl_tools.commands.predict:evaluate",
            "Score a model on labelled dialogues, and show where it goes wrong.",
        ),
        Command(
            "predict",
            "dst_cl_tools.commands.predict:predict",
            "Print the state after each turn, as JSON Lines.",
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
        ),
        Command("score", "dst_cl_tools.commands.score:score", "Score a file of predictions."),
        Command(
            "plugins",
            "dst_cl_tools.commands.plugins:plugins",
            "List the installed components, and the package that each comes from.",
        ),
        Command(
            "compare",
            "dst_cl_tools.commands.compare:compare",
            "Run methods over seeds, and say which is better and by how much.",
        ),
        Command(
            "report",
            "dst_cl_tools.commands.compare:report",
            "Summarise finished runs, in tables and in one HTML file.",
        ),
        Command(
            "starter",
            "dst_cl_tools.commands.starter:starter",
            "Train a starter for the pointer from public dialogues.",
        ),
        Command("data", "dst_cl_tools.commands.data:data", "Fetch, inspect and convert dialogues."),
        Command("slots", "dst_cl_tools.commands.slots:slots", "List, rename and remove slots."),
        Command(
            "serve",
            "dst_cl_tools.commands.serve:serve",
            "Track conversations over HTTP, and talk to the model on a page.",
        ),
    ]
