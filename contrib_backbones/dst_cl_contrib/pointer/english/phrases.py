"""Model-written English that augmentation puts into dialogues."""


def _phrases(text: str) -> tuple[str, ...]:
    return tuple(each.strip() for each in text.replace("\n", " ").split("|"))


CORRECTIONS = _phrases(
    """not {old}, {new} | {new}, not {old} | {old}, no wait, {new} | {old}... sorry, I mean {new} |
    {new} instead of {old} | {new} rather than {old} | {old}, or no, make it {new} |
    {old} no {new} | {old}, actually {new} | {new} and not {old} | not {old} but {new} |
    {old}, oops, {new} | {old}. Scratch that, {new}"""
)
CHANGES = _phrases(
    """Actually, change the {slot} to {new}. | The {slot} should be {new}. |
    Set the {slot} to {new} | Sorry, {slot} is {new}, not {old}. | Can you change {old} to {new}? |
    Not {old}, {new}. | Make it {new} instead of {old}. | I said {old} but I meant {new}. |
    {new}, not {old} | Wait, replace {old} with {new} please. |
    I changed my mind about the {slot}: {new}."""
)
REFUSALS = _phrases(
    """anything but {old} | not {old} | I don't want {old} | anything except {old} |
    just not {old} | no {old} please | as long as it isn't {old} | something other than {old} |
    but not {old} | I hate {old} | definitely not {old} | avoid {old} | I can't do {old} |
    {old} is out"""
)
CLEARINGS = _phrases(
    """Forget the {slot}. | Forget about the {slot} for now. | Remove the {slot}. |
    Clear the {slot}. | Scratch the {slot}, I'm not sure yet. |
    Never mind the {slot}, I haven't decided. | Please delete the {slot} I gave you. |
    Drop the {slot}. | Leave the {slot} blank. | Ignore the {slot}, I'll tell you later. |
    Take out the {slot} | Forget {old}. | Actually, not {old}. |
    Cancel the {slot}, I need to check."""
)
RESETS = _phrases(
    """Cancel all that. | Start over. | Forget everything I said. |
    Let's start again from scratch. | Scrap all of it. | Cancel everything, please. |
    Never mind, forget the whole thing. | Reset. | Clear it all and begin again. |
    Delete all of that. | Actually, cancel the whole request."""
)
OFFERS = _phrases(
    """Is {} all right? | I can offer {}. | What about {}? | We could do {}, if you like. |
    Shall we say {}? | There is {}. Do you want it? | Does {} work for you?"""
)
DECLINES = _phrases(
    """{} is no good | {} won't do, sorry | Sadly {} isn't possible for us. | no, not {} |
    I can't manage {}. | We have other plans for {}. | {} clashes with something | no thanks |
    That does not suit me. | Sorry, I'm busy. | Hmm, {} would be difficult. | I don't like {} |
    Unfortunately I have to work. | {} is wrong for me | I'd prefer something other than {}"""
)
ACCEPTANCES = _phrases(
    """{} is fine | {} works, thanks | Yes, {} suits us. | yes please | That will do. | why not |
    No problem with {}. | Perfect, I'm free. | ok {} then | I can manage {}. | Sounds good"""
)
PROMPTS = _phrases(
    """| | OK. | Got it. | Anything else? | Sure. | Noted. What else? | All right, done. |
    Is there anything else I can help with? | How can I help? | Okay, go on."""
)
QUESTIONS = _phrases("What {slot}? | Which {slot}? | And the {slot}? | What is the {slot}, please?")
COUNT_QUESTIONS = _phrases(
    """How many {slot}? | How many {slot} do you need? | And how many {slot} would you like? |
    Tell me the number of {slot}, please. | For how many {slot}?"""
)
WISHES = _phrases(
    """I need {}. | I want {}. | {}, please. | Make it {}. | Let's go with {}. | Get me {}. |
    I would like {}. | Can I have {}? | Book {} for me. | Just {}."""
)
ASIDES = _phrases(
    """| | | hi | hello there | hmm | ... | ? | one moment | lol | are you a robot? | thanks |
    how are you today? | sorry, my phone is slow | hang on, someone is at the door | asdf |
    my sister had a baby on {day} | I was ill all of last {day} | I love {city} in the spring |
    my uncle lives in {city} | it rained in {city} on {day} | I have {number} dogs, by the way |
    my son just turned {number} | I woke up at {time} today, so tired | {name} says hello |
    my boss {name} is driving me mad | I lost my keys on {day} | I grew up in {city} |
    our team lost on {day} | my neighbour was drilling until {time} | I've had {number} coffees"""
)
REQUESTS = {
    "weather forecast rain": (
        "Will it rain in {city} on {day}?",
        "Weather forecast for {city} please",
    ),
    "flight fly plane": (
        "Book me a flight to {city} on {day}",
        "I need {number} plane tickets to {city}",
    ),
    "hotel room stay house": (
        "Find a hotel in {city} for {number} nights",
        "A room in {city} on {day}",
    ),
    "restaurant table food": (
        "Reserve a table for {number} at {time}",
        "Find a restaurant in {city}",
    ),
    "alarm remind calendar": ("Set an alarm for {time}", "Remind me to call {name} on {day}"),
    "money transfer pay bank": ("Transfer {number} dollars to {name}", "Pay {name} on {day}"),
    "taxi cab ride": ("Get me a taxi at {time}", "I need a cab for {number} to the station"),
    "song music play": ("Play a song by {name}", "Put on some music"),
    "doctor dentist appointment": ("I need a dentist in {city} on {day}", "See a doctor at {time}"),
}
"""Requests for what a tracker may not serve, by the words that show that it does."""

FILLERS = {
    "day": _phrases(
        """Monday | Tuesday | Wednesday | Friday | Sunday | March 4th | the 12th | June 2"""
    ),
    "city": _phrases("Boston | Lisbon | San Diego | Chicago | Leeds | Toronto | Berlin | New York"),
    "number": _phrases("2 | 3 | 4 | 5 | 6 | two | three"),
    "time": _phrases("5 am | 6:30 | 11 pm | 7 pm | 10:15 am"),
    "name": _phrases("Maria | Tom | Amir | Jenny | Peter"),
}

REFERENCES = {
    "day": _phrases(
        """the same day | that day | the same date | that same day | the day of the {domain} |
        the same day as the {domain} | the same date as before | the day I just said"""
    ),
    "time": _phrases("the same time | that time | the same time as the {domain}"),
    "place": _phrases(
        """the same city | the same place | that city | the same area | the same town |
        the same place as the {domain} | that same location"""
    ),
    "people": _phrases("the same number | the same group | all of us | the same number as before"),
}
"""Ways to mean a value that another domain holds, by what it is."""
EARLIER = _phrases("booking | trip | first one")
FOR_A_SLOT = "{} for the {}"
DAYS = _phrases(
    """Monday | Tuesday | Wednesday | Thursday | Friday | Saturday | Sunday | tomorrow | today |
    tonight | this Friday | next Monday | this weekend | Sat | Tues | tmrw |
    the day after tomorrow | {n} June | July {n} | {n} December | Jan {n} | October {n} | the 21st |
    4th of May | 3/{n} | 2027-04-{n} | August 2nd | Friday the 17th | Thursday, {n} April |
    {n} Sept | next week"""
)
TIMES = _phrases(
    """{h} | {h}pm | {h}am | {h} pm | {h}:30 | {h}:15pm | {h}.45 | {n}:00 | {n}:30 | noon |
    midnight | {h} o'clock | half past {h} | {h}ish | {h} in the evening | {h}:20 a.m. |
    quarter to {h}"""
)
WANTED = _phrases(
    """I want {slot} | with {slot} please | I need {slot} | yes to {slot} | {slot} is a must"""
)
UNWANTED = _phrases(
    """I don't want {slot} | without {slot} please | no {slot} | we don't need any {slot} |
    definitely no {slot} | skip the {slot} | I'd rather not have {slot} | it must not have {slot}"""
)
