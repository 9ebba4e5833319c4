"""What requests and answers hold. The OpenAPI document is made from these classes."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    StrictBool,
    StrictInt,
)
from pydantic_core import PydanticCustomError

from dst_cl import Conversation, Tracker
from dst_cl.model import zoned
from dst_cl_tools.serve.limits import MAX_UTTERANCE, MAX_VALUE


def _iso_time(given: Any) -> datetime:
    """Pydantic alone would read 20270301 as seconds since 1970."""
    try:
        return given if isinstance(given, datetime) else datetime.fromisoformat(given)
    except (TypeError, ValueError):
        raise PydanticCustomError("time", "Give an ISO time, such as 2027-03-01T12:00:00") from None


Moment = Annotated[datetime, BeforeValidator(_iso_time)]
Utterance = Annotated[str, Field(max_length=MAX_UTTERANCE)]
Name = Annotated[str, Field(max_length=MAX_VALUE)]
Scalar = Name | StrictBool | StrictInt | FiniteFloat
Edits = dict[Name, Scalar | list[Scalar] | None]


class _Strict(BaseModel):
    """A misspelt key is an error, since ignoring it would give a wrong answer."""

    model_config = ConfigDict(extra="forbid")


class Actions(_Strict):
    """What the backend did after a turn, or before the first, in this order."""

    set: Edits | None = Field(default={}, description="Values that it set. null clears a slot.")
    finish: list[Name] | None = Field(
        default=[], description="Functions whose oldest ready call it ran."
    )
    set_after_finish: Edits | None = Field(
        default={}, description="Values for their next requests."
    )

    def key(self) -> list[Any]:
        """Return what tells these actions from others, which is empty if there are none."""
        parts = [self.set or {}, self.finish or [], self.set_after_finish or {}]
        return parts if any(parts) else []

    def apply(self, tracker: Tracker, conversation: Conversation) -> None:
        """Do the same to a conversation. Raise `InputError` for an unknown slot or function."""
        _edit(tracker, conversation, self.set)
        for function in self.finish or ():
            conversation.finish(function)
        _edit(tracker, conversation, self.set_after_finish)


def _edit(tracker: Tracker, conversation: Conversation, edits: Edits | None) -> None:
    """Conversations outlive models, so a slot may go by a name that it no longer has."""
    for name, value in (edits or {}).items():
        if (slot := tracker.names.current(name, tracker.slots)) is not None:
            conversation.set(slot, value)


class Turn(Actions):
    system: Utterance | None = Field(default="", description="What the system said first.")
    user: Utterance = Field(description="What the user answered.")
    at: Moment | None = Field(
        default=None, description="What its dates count from. By default, `now`."
    )
    zone: Name | None = Field(default=None, description="The zone of `at`, such as Europe/Paris.")


class Transcript(Actions):
    """A whole conversation. `Conversation.snapshot()` gives one."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"turns": [{"user": "Hello"}]}]})

    turns: list[Turn]
    domains: list[Name] | None = Field(default=[], description="Track only these. By default, all.")
    now: Moment | None = Field(
        default=None,
        description="The time of each turn that has no `at`. By default, the server's clock.",
    )
    at: Moment | None = Field(default=None, description="The time of `set`. By default, `now`.")
    zone: Name | None = Field(default=None, description="The zone of `now` and `at`.")

    @property
    def actions(self) -> list[Actions]:
        return [self, *self.turns]

    def times(self) -> list[datetime]:
        """Return the time before the first turn, and then each turn's."""
        now = zoned(self.now, self.zone if self.now else None)
        places: list[Transcript | Turn] = [self, *self.turns]
        return [zoned(each.at, each.zone) if each.at else now for each in places]


class ShownCall(BaseModel):
    name: str
    arguments: dict[str, Any] = Field(description="Typed, and nested as the definition nests them.")
    missing: list[str] = Field(description="The required arguments that have no typed value.")
    status: Literal["open", "ready", "done", "dropped"]
    confidence: float = Field(description="The chance that the name and all arguments are right.")


class Answer(BaseModel):
    state: dict[str, str] = Field(description="Each filled slot's text.")
    values: dict[str, Any] = Field(description="The typed form of each text that fits its type.")
    confidence: dict[str, float] = Field(description="From 0 to 1, for each slot of the state.")
    changed: list[str] = Field(description="What the last turn filled, changed or emptied.")
    truncated: bool = Field(description="Whether a length limit cut what the model read last.")
    function: str | None = Field(description="What the last turn is about, if any function.")
    turn_confidence: float = Field(description="The chance that the last turn was understood.")
    calls: list[ShownCall] = Field(description="Every request so far, oldest first.")
    model: str = Field(description="The digest of the model that answered.")


class Slots(BaseModel):
    slots: dict[str, dict[str, Any]] = Field(description="Each one's type, description and values.")
    domains: dict[str, str] = Field(description="Each domain's description.")
    functions: dict[str, str] = Field(description="Each domain's function, as calls spell it.")
    model: str


class Health(BaseModel):
    status: str = "ok"
    model: str


class Problem(BaseModel):
    detail: str = Field(description="The cause.")
