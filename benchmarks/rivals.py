"""The systems that `functions.py` sets beside the tracker."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy

import torch
from scoring import NOW, Json
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

Answer = tuple[str | None, Json]
"""A function's name or None, and its arguments."""
Answerer = Callable[[str], Answer]


class NearestMean:
    """Chooses the function whose texts' mean sentence vector has the highest cosine."""

    def __init__(self, threshold: float) -> None:
        name, self.threshold = "sentence-transformers/all-MiniLM-L6-v2", threshold
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.encoder = AutoModel.from_pretrained(name)

    @torch.no_grad()
    def vectors(self, texts: list[str]) -> torch.Tensor:
        batch = self.tokenizer(
            texts, padding=True, truncation=True, max_length=256, return_tensors="pt"
        )
        tokens = self.encoder(**batch).last_hidden_state * batch["attention_mask"][..., None]
        return torch.nn.functional.normalize(tokens.sum(1))

    def __call__(self, tools: list[Json], dialogues: Sequence[Json] = ()) -> Answerer:
        """A function's texts are its example requests, or with none its name and description."""
        examples = defaultdict(list)
        for turn in (turn for each in dialogues for turn in each["turns"]):
            examples[turn["function"]].append(turn["user"])
        texts = [examples[tool["name"]] or [_described(tool)] for tool in tools]
        means = torch.stack([self.vectors(each).mean(0) for each in texts])
        means = torch.nn.functional.normalize(means)

        def answer(request: str) -> Answer:
            cosine, place = (means @ self.vectors([request])[0]).max(0)
            return tools[place]["name"] if cosine >= self.threshold else None, {}

        return answer


def _described(tool: Json) -> str:
    return f"{tool['name']}: {tool.get('description', '')}"


def _members(node: Json, indent: str = "  ") -> str:
    """Return a line for each parameter, since a small model copies JSON Schema as its answer."""
    lines = ""
    for key, member in node.get("properties", {}).items():
        kind = " or ".join(map(str, member.get("enum", ()))) or member.get("type", "any")
        need = "required" if key in node.get("required", ()) else "optional"
        lines += f"{indent}{key} ({kind}, {need}): {member.get('description', '')}\n"
        lines += _members(member.get("items", member), indent + "  ")
    return lines


_INSTRUCTION = (
    "You turn a request into a call of one of the given functions. Answer with one line of JSON "
    'that has its "name" and "arguments". Give only arguments that the request states. If no '
    f'function fits the request, the name is "none". Today is {NOW:%A, %Y-%m-%d}.'
)
_WASH = {
    "name": "order_wash",
    "description": "Order a laundry wash.",
    "parameters": {
        "type": "object",
        "properties": {
            "bags": {"type": "integer", "description": "How many bags."},
            "town": {"type": "string", "description": "Where to collect them."},
            "soap": {"type": "string", "description": "Which soap to use."},
        },
        "required": ["bags", "town"],
    },
}
_KEYS = {
    "name": "cut_keys",
    "description": "Have copies of a key cut.",
    "parameters": {"type": "object", "properties": {"copies": {"type": "integer"}}},
}
_EXAMPLES = [
    ([_WASH], "Who won the match last night?", "none", {}),
    (
        [_KEYS, _WASH],
        "Please wash 3 bags, I am in Leeds",
        "order_wash",
        {"bags": 3, "town": "Leeds"},
    ),
]


class LanguageModel:
    """A chat model that is shown two examples, and decodes greedily.

    As a server would, it reads the definitions ahead of the request, and can name only one of them
    or "none". If its arguments are no JSON, the name still counts.
    """

    def __init__(self, name: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        # Its own bf16 is many times slower on a processor that lacks it.
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    def _tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def _prompt(self, tools: list[Json]) -> list[str]:
        """Return the texts before and after the request."""

        def question(offered: list[Json], request: str) -> Json:
            listed = "".join(f"{_described(t)}\n{_members(t['parameters'])}" for t in offered)
            return {"role": "user", "content": f"Functions:\n{listed}\nRequest:\n{request}"}

        messages = [{"role": "system", "content": _INSTRUCTION}]
        for offered, request, name, arguments in _EXAMPLES:
            call = json.dumps({"name": name, "arguments": arguments})
            messages += [question(offered, request), {"role": "assistant", "content": call}]
        messages.append(question(tools, "\0"))
        chat = self.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True
        )
        return (chat + '{"name": "').split("\0")

    @torch.no_grad()
    def __call__(self, tools: list[Json]) -> Answerer:
        before, after = self._prompt(tools)
        head = self._tokens(before)
        cache = self.model(torch.tensor([head]), logits_to_keep=1).past_key_values
        names = ["none", *(tool["name"] for tool in tools)]
        openings = [self._tokens(f'{name}", "arguments":') for name in names]
        anything = torch.arange(self.model.config.vocab_size)

        def answer(request: str) -> Answer:
            prompt = head + self._tokens(request + after)

            def allowed(_: int, tokens: torch.Tensor) -> list[int] | torch.Tensor:
                written = tokens[len(prompt) :].tolist()
                if written == openings[0]:
                    return [self.tokenizer.eos_token_id]
                size = len(written)
                fitting = [each for each in openings if each[:size] == written and each[size:]]
                return [each[size] for each in fitting] or anything

            tokens = self.model.generate(
                torch.tensor([prompt]),
                past_key_values=deepcopy(cache),
                prefix_allowed_tokens_fn=allowed,
                do_sample=False,
                max_new_tokens=128,
            )
            text = self.tokenizer.decode(tokens[0, len(prompt) :], skip_special_tokens=True)
            name, _, rest = text.partition('", "arguments":')
            try:
                arguments = json.JSONDecoder().raw_decode(rest.strip())[0]
            except ValueError:
                arguments = {}
            return None if name == "none" else name, arguments

        return answer
