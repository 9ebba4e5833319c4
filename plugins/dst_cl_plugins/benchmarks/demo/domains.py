"""The made-up domains of the demo: their slots, values and phrasings."""

from attrs import frozen


@frozen
class Slot:
    name: str
    values: tuple[str, ...]
    phrases: tuple[str, ...]
    """Ways to state a value, with `{}` in its place."""
    questions: tuple[str, ...]
    open_ended: bool = False
    """Whether dev and test each have values that training never sees."""


@frozen
class Domain:
    name: str
    openings: tuple[str, ...]
    slots: tuple[Slot, ...]


def _listed(text: str) -> tuple[str, ...]:
    return tuple(each.strip() for each in text.split(","))


_DAY = Slot(
    "day",
    _listed("Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday"),
    ("on {}", "for {}", "this {}"),
    ("Which day?", "For what day?"),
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
    ("In which city?", "Where should it be?"),
    open_ended=True,
)

DOMAINS = (
    Domain(
        "restaurant",
        ("I need a restaurant", "Find me a restaurant", "Book a table", "I want to eat"),
        (
            Slot(
                "food",
                _listed(
                    """Thai, Italian, Indian, Chinese, French, Greek, Korean, Mexican, Spanish,
                    Turkish, Japanese, Lebanese, Polish, German, Cuban, Persian, Brazilian,
                    Vietnamese, Moroccan, Ethiopian"""
                ),
                ("with {} food", "serving {} dishes", "with a {} menu"),
                ("What kind of food?", "Which cuisine?"),
                open_ended=True,
            ),
            _CITY,
            _DAY,
        ),
    ),
    Domain(
        "hotel",
        ("I need a hotel", "Find me a hotel", "Book a room", "I want to stay"),
        (
            _CITY,
            _DAY,
            Slot(
                "nights",
                _listed("2, 3, 4, 5, 6, 7"),
                ("for {} nights", "over {} nights", "lasting {} nights"),
                ("How many nights?", "For how long?"),
            ),
        ),
    ),
    Domain(
        "taxi",
        ("I need a taxi", "Find me a taxi", "Book a cab", "I want to ride"),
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
                ("Where to?", "What is the destination?"),
                open_ended=True,
            ),
            _DAY,
            Slot(
                "riders",
                _listed("2, 3, 4, 5, 6"),
                ("for {} people", "with {} riders", "seating {}"),
                ("How many people?", "How many will ride?"),
            ),
        ),
    ),
)
