"""The words that count as naming each of COCO's categories. Model-labelled.

A label's own last word always counts, and so does any of these with -s or -es.
"""

_ALSO = {
    "person": """people man men woman women boy girl child children kid baby babies toddler guy
        lady ladies adult teenager teen couple crowd family mother father player rider biker cyclist
        bicyclist motorcyclist skateboarder skater snowboarder skier surfer climber hiker swimmer
        runner racer dancer worker officer soldier cheerleader wrestler spectator someone""",
    "bicycle": "bike",
    "car": "vehicle racecar van jeep taxi",
    "motorcycle": "bike motorbike dirtbike scooter atv",
    "airplane": "plane jet",
    "train": "subway",
    "truck": "vehicle van jeep",
    "boat": "canoe kayak raft ship sailboat rowboat speedboat",
    "bird": "duck goose geese seagull pigeon crane swan parrot chicken owl eagle",
    "cat": "kitten",
    "dog": "puppy puppies greyhound poodle terrier retriever collie beagle",
    "horse": "pony ponies",
    "sheep": "lamb",
    "cow": "bull cattle calf",
    "backpack": "bag pack",
    "handbag": "bag purse",
    "suitcase": "bag luggage",
    "frisbee": "disc disk",
    "skis": "ski",
    "snowboard": "board",
    "sports ball": "football basketball baseball volleyball softball",
    "baseball glove": "mitt",
    "skateboard": "board",
    "surfboard": "board",
    "tennis racket": "racquet",
    "bottle": "drink beer",
    "wine glass": "drink wine",
    "cup": "drink mug glass",
    "chair": "seat",
    "couch": "sofa",
    "potted plant": "flower",
    "tv": "television screen",
    "laptop": "computer",
    "cell phone": "cellphone",
}


def names(label: str, text: str) -> bool:
    nouns = [label.split()[-1], *_ALSO.get(label, "").split()]
    forms = {noun + ending for noun in nouns for ending in ("", "s", "es")}
    return not forms.isdisjoint(text.split())
