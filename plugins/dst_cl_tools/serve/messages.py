"""What requests and answers hold. The OpenAPI document is made from these classes."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    StrictBool,
    StrictInt,
)

from dst_cl_tools.serve.limits import MAX_UTTERANCE, MAX_VALUE

Utterance = Annotated[str, Field(max_length=MAX_UTTERANCE)]
Name = Annotated[str, Field(max_length=MAX_VALUE)]
Scalar = Name | StrictBool | StrictInt | FiniteFloat
Edits = dict[Name, Scalar | list[Scalar] | None]
# Pydantic alone would take "20270301" for seconds since 1970.
Moment = Annotated[datetime, BeforeValidator(lambda text: datetime.fromisoformat(str(text)))]


class _Strict(BaseModel):
    """A misspelt key is an error, since ignoring it would give a wrong answer."""

    model_config = ConfigDict(extra="forbid")


class Turn(_Strict):
    system: Utterance | None = Field("", description="What the system said first.")
    user: Utterance = Field(description="What the user answered.")
    set: Edits | None = Field({}, description="Values to set after this turn. null clears a slot.")
    at: datetime | None = Field(None, description="This turn's time. By default, `now`.")
    zone: Name | None = Field(None, description="The name of its zone, such as Europe/Paris.")


class Transcript(_Strict):
    """A whole conversation. `Conversation.snapshot()` gives one."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"turns": [{"user": "Hello"}]}]})

    turns: list[Turn]
    set: Edits | None = Field({}, description="Values to set before the first turn.")
    at: datetime | None = Field(None, description="When those were set. By default, `now`.")
    zone: Name | None = Field(None, description="The name of the zone of `at` and `now`.")
    domains: list[Name] | None = Field([], description="Track only these. By default, all.")
    now: Moment | None = Field(
        None, description="What dates count from. By default, the server's clock."
    )


class Answer(BaseModel):
    state: dict[str, str] = Field(description="Each filled slot's text.")
    values: dict[str, Any] = Field(description="The typed form of each text that fits its type.")
    confidence: dict[str, float] = Field(description="From 0 to 1, for each slot of the state.")
    changed: list[str] = Field(description="What the last turn filled, changed or emptied.")
    truncated: bool = Field(description="Whether a length limit cut what the model read last.")
    model: str = Field(description="The digest of the model that answered.")


class Slots(BaseModel):
    slots: dict[str, dict[str, Any]] = Field(description="Each one's type, description and values.")
    domains: dict[str, str] = Field(description="Each domain's description.")
    model: str


class Health(BaseModel):
    status: str = "ok"
    model: str


class Problem(BaseModel):
    detail: str = Field(description="The cause.")
