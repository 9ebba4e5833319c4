"""What MultiWOZ's 30 slots mean. The wording is this project's, and not the data set's."""

from dst_cl import Schema, SlotSchema

_AREAS = ("centre", "east", "north", "south", "west")
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_PRICES = ("cheap", "moderate", "expensive")


def _text(description: str, *examples: str) -> SlotSchema:
    return SlotSchema(description=description, examples=examples)


def _one_of(description: str, allowed: tuple[str, ...]) -> SlotSchema:
    return SlotSchema(description=description, allowed=allowed)


def _count(description: str, least: int = 1, most: int = 8) -> SlotSchema:
    allowed = tuple(map(str, range(least, most + 1)))
    return SlotSchema(description=description, type="integer", allowed=allowed)


def _time(description: str) -> SlotSchema:
    return SlotSchema(description=description, type="time")


def _whether(description: str) -> SlotSchema:
    return SlotSchema(description=description, type="boolean", allowed=("yes", "no"))


SCHEMA = Schema(
    {
        "attraction-area": _one_of("Part of town where the attraction is", _AREAS),
        "attraction-name": _text("Name of the attraction"),
        "attraction-type": _text("Kind of attraction", "museum", "college", "park", "theatre"),
        "hotel-area": _one_of("Part of town where the hotel is", _AREAS),
        "hotel-book day": _one_of("Day on which the stay begins", _DAYS),
        "hotel-book people": _count("Number of people staying at the hotel"),
        "hotel-book stay": _count("Number of nights to stay"),
        "hotel-internet": _whether("Whether the hotel has free wifi"),
        "hotel-name": _text("Name of the hotel or guest house"),
        "hotel-parking": _whether("Whether the hotel has free parking"),
        "hotel-pricerange": _one_of("Price range of the hotel", _PRICES),
        "hotel-stars": _count("Star rating of the hotel", 0, 5),
        "hotel-type": _one_of("Kind of place to stay", ("guest house", "hotel")),
        "restaurant-area": _one_of("Part of town where the restaurant is", _AREAS),
        "restaurant-book day": _one_of("Day of the table reservation", _DAYS),
        "restaurant-book people": _count("Number of people at the table"),
        "restaurant-book time": _time("Time of the table reservation"),
        "restaurant-food": _text("Cuisine that the restaurant serves", "italian", "chinese"),
        "restaurant-name": _text("Name of the restaurant"),
        "restaurant-pricerange": _one_of("Price range of the restaurant", _PRICES),
        "taxi-arriveby": _time("Time by which the taxi must arrive"),
        "taxi-departure": _text("Place where the taxi picks the user up"),
        "taxi-destination": _text("Place that the taxi goes to"),
        "taxi-leaveat": _time("Time after which the taxi should leave"),
        "train-arriveby": _time("Time by which the train must arrive"),
        "train-book people": _count("Number of train tickets to book", 1, 10),
        "train-day": _one_of("Day of the train journey", _DAYS),
        "train-departure": _text("Station that the train leaves from"),
        "train-destination": _text("Station that the train goes to"),
        "train-leaveat": _time("Time after which the train should leave"),
    },
    {
        "attraction": "Find places to visit in town",
        "hotel": "Find and book a hotel or guest house",
        "restaurant": "Find a restaurant and book a table",
        "taxi": "Book a taxi between two places",
        "train": "Find a train and book tickets",
    },
)
