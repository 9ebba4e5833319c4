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


_DAY = Slot(
    "day",
    _listed("Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday"),
    ("on {}", "for {}", "this {}"),
    ("Which day is the {} for?", "What day for the {}?"),
)
_CITY = Slot(
    "city",
    _listed(
        """Paris, Berlin, Madrid, Rome, Vienna, Lisbon, Prague, Dublin, Oslo, Athens, Warsaw,
        Boston, Chicago, Denver, Seattle, Toronto, Sydney, Tokyo, Seoul, Cairo, Lima, Nairobi,
        Mumbai, Zürich, Leeds, Munich, Milan, Naples, Glasgow, Dallas, Miami, Ottawa, Perth, Osaka,
        Manila, Jakarta, Havana, Geneva, Hamburg, Helsinki"""
    ),
    ("in {}", "near {}", "around {}"),
    ("Which city for the {}?", "Where should the {} be?"),
    open_ended=True,
)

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
            _CITY,
            _DAY,
        ),
    ),
    Domain(
        "hotel",
        (
            _CITY,
            Slot(
                "price",
                _listed("cheap, moderate, expensive, luxury"),
                ("at a {} price", "with {} rooms", "in the {} range"),
                ("What price for the {}?", "What may the {} cost?"),
            ),
            Slot(
                "nights",
                _listed("2, 3, 4, 5, 6, 7"),
                ("for {} nights", "over {} nights", "lasting {} nights"),
                ("How many nights at the {}?", "How long at the {}?"),
            ),
        ),
    ),
    Domain(
        "taxi",
        (
            Slot(
                "destination",
                _listed(
                    """the airport, the station, the museum, the harbour, the stadium, the zoo,
                    the library, the hospital, the theatre, the market, the castle, the beach,
                    the university, the cathedral, the park, the mall, the gallery, the embassy,
                    the bridge, the palace"""
                ),
                ("to {}", "going to {}", "as far as {}"),
                ("Where should the {} go?", "Which destination for the {}?"),
                open_ended=True,
            ),
            _DAY,
            Slot(
                "riders",
                _listed("2, 3, 4, 5, 6"),
                ("for {} people", "with {} riders", "seating {}"),
                ("How many people in the {}?", "How many will take the {}?"),
            ),
        ),
    ),
)
