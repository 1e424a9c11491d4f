"""The English words that name each of the detector's categories. The lists are model-labelled."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

PERSON = 1
_ORANGE = 55

# By COCO category id. "_" joins the words of a name. Regular plurals are added below.
# A name that is listed twice, such as "bike", may mean either.
_NAMES = {
    PERSON: """person people man men woman women boy girl child children kid baby toddler infant guy
        lady gentleman gentlemen adult teenager teen youngster male female couple crowd family
        mother mom father dad parent son daughter grandmother grandfather bride groom friend
        someone somebody player batter catcher umpire referee goalie athlete rider jockey cowboy
        biker cyclist bicyclist motorcyclist skateboarder skater snowboarder boarder skier surfer
        climber hiker swimmer runner racer dancer wrestler cheerleader spectator pedestrian
        passenger tourist traveler shopper customer student teacher worker chef baker vendor
        waiter waitress farmer driver pilot doctor officer policeman policemen cop fireman firemen
        firefighter soldier businessman businessmen fisherman fishermen musician photographer""",
    2: "bicycle bike mountain_bike",
    3: "car automobile sedan suv taxi cab racecar limousine minivan van jeep vehicle",
    4: "motorcycle motorbike motor_bike motor_cycle dirt_bike dirtbike moped scooter atv bike",
    5: "airplane aeroplane air_plane plane jet airliner jetliner aircraft biplane seaplane",
    6: "bus busses minibus trolley vehicle",
    7: "train locomotive tram streetcar subway trolley train_car rail_car railroad_car",
    8: "truck pickup lorry firetruck fire_engine van jeep vehicle",
    9: "boat ship sailboat rowboat speedboat motorboat canoe kayak raft yacht ferry barge",
    10: "traffic_light traffic_signal stop_light stoplight",
    11: "fire_hydrant hydrant",
    13: "stop_sign",
    14: "parking_meter meter",
    15: "bench",
    16: """bird duck goose geese seagull gull pigeon swan parrot parakeet owl eagle hawk crow
        sparrow hummingbird heron pelican flamingo penguin ostrich peacock rooster hen""",
    17: "cat kitten kitty",
    18: "dog puppy pup greyhound poodle terrier retriever collie beagle bulldog pug labrador",
    19: "horse pony foal",
    20: "sheep lamb ram ewe",
    21: "cow cattle bull calf calves ox oxen",
    22: "elephant",
    23: "bear panda grizzly",
    24: "zebra",
    25: "giraffe",
    27: "backpack back_pack rucksack bag",
    28: "umbrella parasol",
    31: "handbag hand_bag purse bag",
    32: "tie necktie bowtie",
    33: "suitcase suit_case briefcase luggage baggage bag",
    34: "frisbee disc",
    35: "skis ski",
    36: "snowboard snow_board",
    37: "sports_ball ball",
    38: "kite",
    39: "baseball_bat bat",
    40: "baseball_glove mitt catcher's_mitt catchers_mitt",
    41: "skateboard skate_board",
    42: "surfboard surf_board boogie_board",
    43: "tennis_racket racket racquet",
    44: "bottle",
    46: "wine_glass wineglass glass_of glasses_of",
    47: "cup mug teacup glass_of glasses_of",
    48: "fork",
    49: "knife knives",
    50: "spoon",
    51: "bowl",
    52: "banana",
    53: "apple",
    54: "sandwich burger hamburger cheeseburger sub",
    _ORANGE: "orange tangerine",
    56: "broccoli",
    57: "carrot",
    58: "hot_dog hotdog chili_dog corn_dog",
    59: "pizza",
    60: "donut doughnut",
    61: "cake cupcake cheesecake",
    62: "chair armchair recliner stool",
    63: "couch sofa loveseat love_seat futon",
    64: "potted_plant houseplant house_plant",
    65: "bed",
    67: "dining_table table",
    70: "toilet urinal toilet_bowl",
    72: "tv television monitor computer_monitor computer_screen computer",
    73: "laptop lap_top laptop_computer macbook computer",
    74: "mouse mice computer_mouse",
    75: "remote controller wiimote",
    76: "keyboard computer_keyboard",
    77: "cell_phone cellphone phone smartphone iphone telephone",
    78: "microwave microwave_oven",
    79: "oven stove stovetop toaster_oven",
    80: "toaster",
    81: "sink",
    82: "refrigerator fridge freezer",
    84: "book",
    85: "clock",
    86: "vase",
    87: "scissors",
    88: "teddy_bear teddy teddybear stuffed_bear toy_bear stuffed_animal",
    89: "hair_drier hair_dryer hairdryer blow_dryer",
    90: "toothbrush tooth_brush",
}
# These hold a name, and say nothing of whether its object is there.
_NOT_NAMES = """train_track train_station train_platform subway_station bus_stop bus_station
    toilet_paper ski_slope ski_lift ski_resort ski_pole ski_gear jet_ski ball_game ball_park
    ball_field at_bat to_bat flower_bed truck_bed bike_lane bike_rack pizza_box apple_tree
    book_shelf book_shelves couple_of family_of family_room computer_desk remote_area"""
# A person by themselves, and only a description before another name: "a baby elephant".
_ALSO_DESCRIBE = {"baby", "adult", "mother", "male", "female", "passenger", "couple"}
_COLOURS = {"white", "black", "grey", "gray", "brown", "red", "yellow", "green", "blue", "pink"}
_AFTER_A_NOUN = {"", ".", "and", "on", "in", "is", "with", "next", "sits", "sitting", "slices"}


class Mention(NamedTuple):
    text: str
    labels: frozenset[int]  # It is true of a photo that has any one of these.
    start: int  # The position of its first word.


def _forms(name: str) -> set[tuple[str, ...]]:
    if name.endswith(("s", "x", "ch", "sh")):
        plural = name + "es"
    elif name.endswith("y") and name[-2] not in "aeou":
        plural = name[:-1] + "ies"
    else:
        plural = name + "s"
    return {tuple(form.split("_")) for form in (name, plural)}


def _index() -> dict[tuple[str, ...], frozenset[int]]:
    labels = defaultdict(set)
    for label, names in _NAMES.items():
        for name in names.split():
            for form in _forms(name):
                labels[form].add(label)
    nothing = {form: frozenset[int]() for name in _NOT_NAMES.split() for form in _forms(name)}
    return nothing | {form: frozenset(found) for form, found in labels.items()}


_LABELS_OF = _index()


def mentions(words: Iterable[str]) -> list[Mention]:
    """Each naming of an object, in order. Two words beat one: a hot dog is no dog."""
    return [found for found in _read([word.lower() for word in words]) if found.labels]


def labels_named(words: Iterable[str]) -> set[int]:
    """The COCO ids that these words surely name. A word such as "bike" or "bag" adds none."""
    return {min(found.labels) for found in mentions(words) if len(found.labels) == 1}


def _read(words: list[str]) -> Iterator[Mention]:
    padded, at = ["", *words, "", ""], 1
    while at <= len(words):
        before, word, after, later = padded[at - 1 : at + 3]
        if (pair := (word, after.removesuffix("'s"))) in _LABELS_OF:
            yield Mention(" ".join(pair), _LABELS_OF[pair], at - 1)
            at += 2
            continue
        labels = _LABELS_OF.get((word.removesuffix("'s"),), frozenset())
        following = _LABELS_OF.get((after,)) or _LABELS_OF.get((after, later))
        if not (word in _ALSO_DESCRIBE and following or _is_colour(before, word, after, later)):
            yield Mention(word, labels, at - 1)
        at += 1


def _is_colour(before: str, word: str, after: str, later: str) -> bool:
    return word == "orange" and (
        after not in _AFTER_A_NOUN or later in _COLOURS or before in {*_COLOURS, "in", "is"}
    )
