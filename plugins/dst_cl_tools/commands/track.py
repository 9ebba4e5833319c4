"""`dst-cl track`."""

import json
import sys
from collections.abc import Mapping

import click

import dst_cl
from dst_cl_tools.commands import options
from dst_cl_tools.commands.output import cell

_HELP = """Type what the user says. Start a line with 'system:' for what the system says first.
/finish NAME marks a call as done, /reset starts a new dialogue, and /quit or Ctrl-D ends."""
_CUT = "Warning: A length limit of the backbone cut this turn, so values in it may be missed."
_UNTOLD = (
    "Warning: The model was trained under scope 'given', where it is told each dialogue's "
    "domains. Without --domains it may fill the slots of any of these: {}."
)


@click.command(epilog=_HELP)
@click.argument("model")
@click.option("--domains", metavar="A,B", help="Track only these domains. By default, all.")
@options.now
@options.device
def track(model: str, now: str | None, device: str | None, domains: str | None = None) -> None:
    """Type a dialogue, and watch its state change."""
    from dst_cl import split_names
    from dst_cl.config import moment_of
    from dst_cl.data import domains_of

    moment = moment_of(now) if now is not None else None
    tracker = dst_cl.Tracker.load(model, device=device or "auto")
    chosen = split_names(domains or "")
    if tracker.needs_domains and not chosen:
        click.echo(cell(_UNTOLD.format(", ".join(domains_of(tracker.slots)))), err=True)
    conversation, system, prompt = tracker.conversation(chosen, now=moment), "", ""
    if sys.stdin.isatty():
        click.echo(_HELP, err=True)
        prompt = "> "
    while (line := _next_line(prompt)) != "/quit":
        speaker, colon, rest = line.partition(":")
        if line == "/reset":
            conversation, system = tracker.conversation(chosen, now=moment), ""
            click.echo("New dialogue.")
        elif line.partition(" ")[0] == "/finish":
            _finish(conversation, line.partition(" ")[2].strip() or conversation.function or "")
        elif colon and speaker.lower() == "system":
            system = f"{system} {rest.strip()}".strip()
        elif line:
            before = conversation.state
            conversation.feed(
                rest.strip() if colon and speaker.lower() == "user" else line, system=system
            )
            system = ""
            if conversation.truncated:
                click.echo(_CUT, err=True)
            _print_state(conversation, before)
            _print_call(conversation)


def _next_line(prompt: str) -> str:
    try:
        return input(prompt).removeprefix("\ufeff").strip()
    except EOFError:
        return "/quit"
    except UnicodeError as error:
        raise dst_cl.InputError(f"The input is not {sys.stdin.encoding} text.") from error


def _finish(conversation: "dst_cl.Conversation", function: str) -> None:
    try:
        done = conversation.finish(function)
    except dst_cl.InputError as error:  # A slip of the keys must not end the dialogue.
        click.echo(cell(f"Error: {error}"), err=True)
    else:
        click.echo(cell(f"{done.name} is done." if done else f"{function} has no call to finish."))


def _print_call(conversation: "dst_cl.Conversation") -> None:
    function = conversation.function
    line = f"* {function or 'no function'} ({conversation.turn_confidence:.0%})"
    for call in [each for each in conversation.calls if each.name == function][-1:]:
        line += f": {json.dumps(call.arguments, ensure_ascii=False)} is {call.status}"
        line += f" ({call.confidence:.0%})"
        line += f", and lacks {', '.join(call.missing)}" if call.status == "open" else ""
    click.echo(cell(line))


def _print_state(conversation: "dst_cl.Conversation", before: Mapping[str, str]) -> None:
    """+ marks a new slot, ~ a changed one, and - one that was emptied."""
    state, values, confidence = conversation.state, conversation.values, conversation.confidence
    for slot in sorted({*before, *state}):
        if slot not in state:
            click.echo(cell(f"- {slot}"))
        else:
            mark = "+" if slot not in before else "~" if state[slot] != before[slot] else " "
            line = f"{mark} {slot} = {state[slot]} ({confidence[slot]:.0%})"
            if slot not in values:
                line += " -> no typed value"
            elif values[slot] != state[slot]:
                line += f" -> {json.dumps(values[slot], ensure_ascii=False)}"
            click.echo(cell(line))
    if not (before or state):
        click.echo("  (no values)")
