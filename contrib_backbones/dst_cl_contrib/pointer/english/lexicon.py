"""The English words that the pointer knows by their spelling."""

import re

_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
)
DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS.split())}
IN_WORDS = {digits: word for word, digits in DIGITS.items()}

OPPOSITES = (("True", "False"), ("true", "false"), ("yes", "no"), ("Yes", "No"))
"""The ways in which labels write a boolean."""
TRUTHS = {word.lower(): word == pair[0] for pair in OPPOSITES for word in pair}

JOINTS = frozenset({".", "!", "?", ";", ",", "and", "also", "then", "plus"})
"""Where a turn may go on to another domain."""
COMPARISON = re.compile(r" same (\w+ ){0,3}(?=as (\S+ ){1,5}$)")
"""The words of "the same day as the dinner" before those that name another domain."""
BETWEEN_ITEMS = re.compile(r"\s*(?:[,;&+]\s*(?:and\s)?|\s(?:and|plus)\s)\s*")

ACKNOWLEDGEMENT = "OK."
"""What the system is taken to have said before a later turn, if nothing is given."""
OPENINGS = ("{}", "I need {}.", "Can you help me with {}?", "I'm looking for a {}")
"""Requests for a domain, around its name or its purpose."""
ALTERNATIVES, ENQUIRY = " or ", "What is the {}?"
