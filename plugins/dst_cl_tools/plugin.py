"""The entry point of the bundled tools. `--help` imports it, so it imports none of them."""

from dst_cl import Command, hookimpl


@hookimpl
def dst_cl_commands() -> list[Command]:
    return [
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
        Command("data", "dst_cl_tools.commands.data:data", "Fetch, inspect and convert dialogues."),
    ]
