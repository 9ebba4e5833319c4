"""The normalisation of MultiWOZ's labels that published figures rest on.

It follows TRADE (Wu et al., 2019), with the spellings of names and times that later
preparations of its files added. Normalising a label again changes nothing.
"""

import re
from functools import cache

from attrs import evolve

from dst_cl import DONTCARE, Dialogue, Turn
from dst_cl_plugins.formats.multiwoz import dialogue_of

_NUMBERS = "one two three four five six seven eight nine ten eleven twelve"
_WORDS = {
    **{word: str(number) for number, word in enumerate(_NUMBERS.split(), 1)},
    "anthropogy": "anthropology",
    "archaelogy": "archaeology",
    "guesthouse": "guest house",
    "guesthouses": "guest house",
    "portugese": "portuguese",
}

# Each value, and the whole labels that stand for it.
_IN_ANY_SLOT = {
    "none": "0 star rarting, art, cb30aq, fun, not, not men, not mendtioned",
    DONTCARE: "any, does not care",
    "yes": "free internet, y",
    "no": "does not, n",
    "free": "free parking",
    "guest house": "guest",
    "architecture": "architectural, ol",
    "church": "churches",
    "college": "coll, colleges",
    "concert hall": "concert, concerthall",
    "multiple sports": "mutiple sports, mutliple sports, sports",
    "museum": "mus, musuem",
    "nightclub": "night club",
    "swimming pool": "pool, swimmingpool",
    "centre": "ce, cen, center, center of town, centre of cambridge, centre of town, city center, "
    "in town, near city center, scentre, town center, town centre",
    "east": "east area, east side",
    "north": "in the north, north part of town",
    "south": "the south",
    "west": "west part of town",
    "moderate": "mo, mode, moderately",
    "friday": "next friday",
    "monday": "monda",
    "4": "4 star, 4 stars",
}
# These hold for the slots whose names end in the key.
_IN_SOME_SLOTS = {
    "area": {"none": "moderate", "north": "no", "west": "we", "centre": "cent"},
    "attraction-area": {"none": "ely, museum, norwich, same area as hotel"},
    "restaurant-area": {"none": "cambridge, silver street, stansted airport"},
    "attraction-type": {"none": "galleria, gallery, gastropub, la raza, m, science"},
    "day": {"none": "no, t", "wednesday": "we"},
    "hotel-type": {
        "none": "a cheaper hotel, bed and breakfast, centre, intern, moderately priced, nigh, "
        "venetian",
        "hotel": "3 star hotel, 4, hotel with free parking and free wifi",
    },
    "internet": {"none": "4", "yes": "free"},
    "parking": {"yes": "free"},
    "pricerange": {"cheap": "ch"},
    "hotel-pricerange": {"none": "2"},
}
_TIME_SLOTS = ("arriveby", "leaveat", "time")
_TIME = re.compile(r"(\d{1,2})(?:[:.](\d\d))? ?(?:([ap])[. ]*m[. ]*)?")


def with_normalized_labels(dialogue: Dialogue) -> Dialogue:
    """Its task is worked out again, since a domain's only label may turn out to be none."""
    return dialogue_of(dialogue.id, map(_normalized_turn, dialogue.turns), dialogue.split)


def _normalized_turn(turn: Turn) -> Turn:
    state = {
        slot: tuple(dict.fromkeys(normalized_label(slot, label) for label in labels))
        for slot, labels in turn.state.items()
    }
    return evolve(turn, state=state)


@cache
def normalized_label(slot: str, label: str) -> str:
    """`label` is in lower case. The result is `none` for one that is no value of the slot."""
    label = _respelled(label)
    if slot.endswith(_TIME_SLOTS):
        return _corrected(_clock_time(label), _IN_ANY_SLOT)
    label = _corrected(label, _IN_ANY_SLOT)
    for ending, corrections in _IN_SOME_SLOTS.items():
        if slot.endswith(ending):
            label = _corrected(label, corrections)
    return label


def _respelled(label: str) -> str:
    label = re.sub(r"\bb ?(&|and) ?b\b", "bed and breakfast", label)
    label = re.sub(r" -(s|ly|er)\b", r"\1", label)  # TRADE's files split these endings off.
    label = label.replace("/", " and ").replace("-", " ").replace("\u2019", "'")
    label = re.sub(r'["<>@()]', "", label).replace("'s", " s")
    label = re.sub(r"[a-z]+", lambda word: _WORDS.get(word[0], word[0]), label)
    label = " ".join(label.split()).replace("2 2", "2 two")  # TRADE's "restaurant two two".
    label = re.sub(r"(?<=\b\d) (?=\d\b)", "", label)  # "one seven" is 17.
    return label.rstrip(" .")


def _clock_time(label: str) -> str:
    """As HH:MM on a 24-hour clock, if it is a time. A number alone is left as it is."""
    found = _TIME.fullmatch(label)
    if not found or not (found[2] or found[3]):
        return label
    hour = int(found[1])
    if found[3] and hour <= 12:
        hour = hour % 12 + (12 if found[3] == "p" else 0)
    return f"{0 if hour == 24 else hour:02}:{found[2] or '00'}"


def _corrected(label: str, corrections: dict[str, str]) -> str:
    return next(
        (value for value, wrong in corrections.items() if label in wrong.split(", ")), label
    )
