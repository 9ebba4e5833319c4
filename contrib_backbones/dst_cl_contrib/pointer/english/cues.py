"""The English words that tell augmentation what a slot holds and what a text does."""

import re

COMMON_WORDS = frozenset({"the", "a", "i", "to", "you", "for", "is", "it", "please", "what", "my"})
QUESTION = re.compile(r"(?i)\b(what|which|where|when|who|how many|how much)\b")
LOOSE_END = re.compile(r"\s+(in|on|at|for|to|from)?\s*$|\s+(?=\s)")
"""What is left over where a value was cut out of a sentence."""

MEANINGS = {
    "day": re.compile(r"\b(date|day)$"),
    "time": re.compile(r"\btime$"),
    "place": re.compile(r"\b(city|location|destination|where to|area|town)\b"),
    "people": re.compile(
        r"\b(people|seats|passengers|tickets|riders|adults|travelers|guests|size)$"
    ),
}
"""This and the rest are for slots' names."""
CALENDAR = re.compile(r"day|date|time")
TIMETABLE = re.compile(r"day|date|time|leave|arrive")
SOURCE_OF_TRAVEL = re.compile(r"\b(origin|from|return|check out|dropoff)\b")
COUNT = re.compile(r"^(number of|num|no of) | count$")
AROUND_A_FEATURE = re.compile(r"^(has|is|offers|with|serves|needs?|add) | allowed$")
