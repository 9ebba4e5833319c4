"""The made-up domains of the demo: their slots, values and phrasings."""

from attrs import frozen


@frozen
class Slot:
    name: str
    values: tuple[str, ...]
    phrases: tuple[str, ...]
    """Ways to state a value, with `{}` in its place."""
    questions: tuple[str, ...]
    """With `{}` in place of the domain."""
    open_ended: bool = False
    """Whether dev and test each have values that training never sees."""


@frozen
class Domain:
    name: str
    slots: tuple[Slot, ...]


def _listed(text: str) -> tuple[str, ...]:
    return tuple(each.strip() for each in text.split(","))


# Domains share the slot names `time` and `people`, and each has its own words for them.
DOMAINS = (
    Domain(
        "restaurant",
        (
            Slot(
                "food",
                _listed(
                    """Thai, Italian, Indian, Chinese, French, Greek, Korean, Mexican, Spanish,
                    Turkish, Japanese, Lebanese, Polish, German, Cuban, Persian, Brazilian,
                    Vietnamese, Moroccan, Ethiopian"""
                ),
                ("with {} food", "serving {} dishes", "with a {} menu"),
                ("What food should the {} serve?", "Which cuisine for the {}?"),
                open_ended=True,
            ),
            Slot(
                "price",
                _listed("cheap, moderate, expensive, luxury"),
                ("at a {} price", "with {} prices", "in the {} range"),
                ("What price for the {}?", "What may the {} cost?"),
            ),
            Slot(
                "time",
                _listed("breakfast, brunch, lunch, tea, dinner, supper"),
                ("for {}", "at {}", "open for {}"),
                ("Which meal at the {}?", "When will you eat at the {}?"),
            ),
        ),
    ),
    Domain(
        "hotel",
        (
            Slot(
                "city",
                _listed(
                    """Paris, Berlin, Madrid, Rome, Vienna, Lisbon, Prague, Dublin, Oslo, Athens,
                    Warsaw, Boston, Chicago, Denver, Seattle, Toronto, Sydney, Tokyo, Seoul, Cairo,
                    Lima, Nairobi, Mumbai, Zürich, Leeds, Munich, Milan, Naples, Glasgow, Dallas"""
                ),
                ("in {}", "near {}", "around {}"),
                ("Which city for the {}?", "Where should the {} be?"),
                open_ended=True,
            ),
            Slot(
                "day",
                _listed("Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday"),
                ("on {}", "from {}", "this {}"),
                ("Which day is the {} for?", "What day for the {}?"),
            ),
            Slot(
                "people",
                _listed("two, three, four, five, six"),
                ("for {} guests", "sleeping {}", "with {} beds"),
                ("How many guests at the {}?", "Who will stay at the {}?"),
            ),
        ),
    ),
    Domain(
        "taxi",
        (
            Slot(
                "destination",
                _listed(
                    """airport, station, museum, harbour, stadium, zoo, library, hospital, theatre,
                    market, castle, beach, university, cathedral, park, mall, gallery, embassy,
                    bridge, palace"""
                ),
                ("to the {}", "going to the {}", "as far as the {}"),
                ("Where should the {} go?", "Which destination for the {}?"),
                open_ended=True,
            ),
            Slot(
                "time",
                _listed("8:15, 9:45, 10:30, 11:15, 17:45, 18:30"),
                ("leaving at {}", "leaving by {}", "with pickup at {}"),
                ("When should the {} leave?", "What pickup time for the {}?"),
            ),
            Slot(
                "people",
                _listed("2, 3, 4, 5, 6"),
                ("for {} riders", "with {} seats", "seating {}"),
                ("How many riders in the {}?", "How many will take the {}?"),
            ),
        ),
    ),
)
