"""A chat's messages as the turns of a conversation."""

from collections.abc import Collection, Sequence
from typing import Any

from attrs import Factory, define

from dst_cl import Conversation, Tracker
from dst_cl_tools.serve.chat.protocol import Invocation, Message
from dst_cl_tools.serve.messages import Turn


class ChatTurn(Turn):
    """A call in a chat ends all requests for its function, not only the oldest.

    An older one was passed over, and would else leave the one that was called to be called again.
    """

    def key(self) -> list[Any]:
        return ["all", self.finish] if self.finish else []

    def apply(self, tracker: Tracker, conversation: Conversation) -> None:
        for function in self.finish or ():
            while conversation.finish(function):
                pass


@define
class _Round:
    """What the user said at one go, and what the assistant then said and called."""

    said: list[str] = Factory(list)
    replies: list[Message] = Factory(list)

    @property
    def calls(self) -> list[Invocation]:
        return [call for reply in self.replies for call in reply.calls]


class History:
    """System and developer messages are instructions, and no part of what was said."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self._rounds = [_Round()]  # It holds what the assistant says first.
        spoken = [each for each in messages if each.role not in ("system", "developer")]
        for message in spoken:
            if message.role == "assistant":
                self._rounds[-1].replies.append(message)
            elif message.role == "user":
                if self._rounds[-1].replies or not self._rounds[-1].said:
                    self._rounds.append(_Round())
                self._rounds[-1].said.append(message.text)
        self.instructions = [each.text for each in messages if each.role in ("system", "developer")]
        self.has_media = any(each.has_media for each in spoken if each.role == "user")
        self.last_role = spoken[-1].role if spoken else None
        self.done = [call for each in self._rounds for call in each.calls]
        self.done_in_last_turn = self._rounds[-1].calls

    def turns(self, functions: Collection[str]) -> list[ChatTurn]:
        """Return the turns, with their calls of `functions`. Too long a text is a `ValueError`."""
        return [
            ChatTurn(
                system="\n".join(filter(None, (reply.text for reply in before.replies))),
                user="\n".join(each.said),
                finish=sorted({call.name for call in each.calls if call.name in functions}),
            )
            for before, each in zip(self._rounds, self._rounds[1:], strict=False)
        ]
