"""Whether the tracker makes a call, and what it says if it does not and nobody else answers."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from attrs import frozen

from dst_cl import Call
from dst_cl_tools.serve.chat.definitions import Fitted, fit
from dst_cl_tools.serve.chat.history import History
from dst_cl_tools.serve.chat.protocol import Definition, Invocation
from dst_cl_tools.serve.replay import Replay

_QUESTION = "Shall I go ahead with "
_YES = re.compile(
    r"(?:please\W+)?(?:yes|yeah|yep|yup|y|ok|okay|sure|correct|confirm(?:ed)?|go ahead|do it"
    r"|that(?:['\u2019]s| is) (?:right|correct))(?:[ ,.!]+(?:yes|please|thanks|thank you|go ahead"
    r"|do it|correct|that(?:['\u2019]s| is) (?:right|correct)))*[ .!]*",
    re.IGNORECASE,
)
_NO = re.compile(
    r"(?:please\W+)?(?:(?:no|nope|nah|n|stop|(?:do not|don['\u2019]?t)(?: do (?:it|that))?)\b"
    r"[ ,.!]*)+(?:(?:thanks|thank you|please)[ .!]*)?",
    re.IGNORECASE,
)


@frozen
class Verdict:
    name: str
    """`call`, or else why the turn is handed over. docs/deploying.md lists them."""
    text: str = "Sorry, I cannot help with that."
    calls: tuple[Invocation, ...] = ()


_AFTER_A_RESULT = Verdict("result", "I have passed that on.")
_DONE = Verdict("done", "I have passed that on already.")
_DROPPED = Verdict("dropped", "All right, I will not do that.")


@frozen(kw_only=True)
class Judge:
    history: History
    tools: Mapping[str, Definition]
    """Those that may be called, and that the model knows."""
    has_unknown_tool: bool
    """The tracker's confidence says nothing of such a tool, which may be the one that is wanted."""
    earliest: Sequence[datetime] | None
    """If some turns' times are in doubt, each one's earliest. No sure value depends on that."""
    min_confidence: float
    is_parallel: bool

    def __call__(self, replay: Replay) -> Verdict:
        verdicts = self._verdicts(replay)
        if calls := tuple(call for each in verdicts for call in each.calls):
            return Verdict("call", calls=calls if self.is_parallel else calls[:1])
        if self.history.last_role != "user":
            verdicts = [each for each in verdicts if each.name != "done"] or [_AFTER_A_RESULT]
        if not verdicts:
            return Verdict("no_function")
        return Verdict(verdicts[0].name, " ".join(dict.fromkeys(each.text for each in verdicts)))

    def _verdicts(self, replay: Replay) -> list[Verdict]:
        """Return one for each request that the last turn is about."""
        tracker, turn = replay.model.tracker, replay.transcript.turns[-1]
        talk, before = replay.typed_after(replay.done), replay.typed_after(replay.done - 1).calls

        def fitted(call: Call) -> Fitted | None:
            return fit(tracker, call, self.tools[call.name]) if call.name in self.tools else None

        agrees, system = bool(_YES.fullmatch(turn.user.strip())), turn.system or ""
        asked = {
            place: shown.call
            for place, call in enumerate(before if _QUESTION in system else ())
            if call.status in ("open", "ready") and (shown := fitted(call)) and not shown.missing
            if _question(shown.call) in system
        }
        if asked and agrees:  # The user has seen these very arguments.
            return [self._unless_done(call) for call in asked.values()]
        if asked and _NO.fullmatch(turn.user.strip()):
            return [_DROPPED]

        calls = talk.calls
        changed = {
            place
            for place, call in enumerate(calls)
            if place >= len(before) or call.arguments != before[place].arguments
        }
        named = [place for place, call in enumerate(calls) if call.name == talk.function][-1:]
        places = sorted({*changed, *named} if talk.function else asked)
        fits = {place: fitted(calls[place]) for place in places}
        own = [each.call for each in fits.values() if each]
        if not all(any(map(made.same_as, own)) for made in self.history.done_in_last_turn):
            return []  # Whoever made other calls has read this turn otherwise, and must end it.

        early = talk.retimed([self.earliest[0], *self.earliest]).calls if self.earliest else calls
        is_clear = talk.turn_confidence >= self.min_confidence and not talk.truncated
        done = [(each.name, each.arguments) for each in calls if each.status == "done"]
        verdicts = []
        for place in places:
            call = calls[place]
            is_sure = (
                is_clear
                and call.confidence >= self.min_confidence
                and call.arguments == early[place].arguments
                # Whoever made this call before may have spelled its arguments otherwise.
                and (call.name, call.arguments) not in done
                # A call that was ready before was not made, so "no" or a question must not make it.
                and (place in changed or agrees)
            )
            verdicts.append(self._verdict(call, fits[place], is_sure))
        return verdicts

    def _verdict(self, call: Call, fitted: Fitted | None, is_sure: bool) -> Verdict:
        if call.name not in self.tools:
            return Verdict("not_offered")
        if call.status == "dropped":
            return _DROPPED
        if call.status == "done":
            return _DONE
        if fitted is None or (fitted.missing and not fitted.is_covered):
            return Verdict("other_definition")
        if fitted.missing:
            return Verdict("incomplete", f"Please tell me the {_listed(fitted.missing)}.")
        verdict = self._unless_done(fitted.call)
        doubts = {
            "unknown_tool": self.has_unknown_tool,
            "other_definition": not fitted.is_covered or bool(call.missing),
            "unsure": not is_sure,
        }
        doubt = next((name for name, holds in doubts.items() if holds), None)
        return Verdict(doubt, _question(fitted.call)) if doubt and verdict.calls else verdict

    def _unless_done(self, call: Invocation) -> Verdict:
        return (
            _DONE if any(map(call.same_as, self.history.done)) else Verdict("call", calls=(call,))
        )


def _question(call: Invocation) -> str:
    details = f" ({shown})" if (shown := _shown(call.arguments)) else ""
    return f'{_QUESTION}"{_words(call.name)}"{details}?'


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        given = ((key, each) for key, each in value.items() if each is not None)
        return "; ".join(f"{_words(key)}: {_shown(each)}" for key, each in given)
    if isinstance(value, list):
        return ", ".join(map(_shown, value))
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _words(name: str) -> str:
    return re.sub(r"[._-]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def _listed(names: Sequence[str]) -> str:
    *others, last = map(_words, names)
    return f"{', '.join(others)} and {last}" if others else last
