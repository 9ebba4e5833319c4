"""The entry point of `dst-cl run` and `dst-cl learn`, and what all bundled commands share."""

from dst_cl import Command, hookimpl


@hookimpl
def dst_cl_commands() -> list[Command]:
    return [
        Command(
            "learn",
            "dst_cl_plugins.commands.learn:learn",
            "Train a tracker on your own dialogues, or add them to a saved one.",
        ),
        Command(
            "run",
            "dst_cl_plugins.commands.run:run",
            "Learn a stream of tasks, and score all tasks so far after each.",
        ),
    ]
