"""The nouns that are never keywords. The lists are model-labelled, and their plurals count too."""

from lil_tf.text.word_forms import singulars

# A photo cannot tell these of a person. Buildings and things, such as a mosque, may be named.
_GUESSES = """
    aboriginal african american arab asian black caucasian chinese eskimo ethnicity european
    foreigner gypsy hispanic immigrant indian japanese korean latina latino mexican migrant native
    oriental race refugee tribe tribesman white
    amish atheist buddhist catholic christian god hindu islam jew monk mormon muslim nun priest imam
    rabbi religion sikh worshiper worshipper abaya burka burqa hijab niqab kippah turban yarmulke
    addict alcoholic amputee autism cancer cripple disability disease dwarf handicap illness invalid
    midget obesity patient pregnancy
    bisexual gay homosexual lesbian queer transgender transvestite
    communist democrat fascist nazi republican criminal prisoner terrorist beggar homeless
    obama george floyd ben thomas bernard louis madison smith lincoln harper
"""
_INSULTS = """
    ass bastard bitch boob breast bum butt cock coon crap cunt dick dummy dyke fag faggot
    fatty freak hag hillbilly hipster emo hobo hooker idiot loser moron negro nerd nigga nigger
    nipple prostitute pussy redneck retard savage shit slave slut thug tit tramp weirdo whore
"""
# Captions are full of these, and they name nothing that is in a photo.
_EMPTY = """
    amount angle area array assortment back background bit body bottom bunch center centre closeup
    collection color corner couple day direction distance dozen edge end everyone everything
    foreground front group half image item kind lot middle midst nothing number object one pair
    part photo photograph pic picture piece place position row scene section selection series set
    shot side size someone something sort stuff thing time top type variety view way
    two three four five six seven eight nine ten hundred dining living
"""
# Slips that are common enough in captions to be in a vocabulary.
_MISSPELT = """
    airplaine ans buss cel childs dinning freez fridgerator frisbe frisby frizbee int mans mens mote
    motorcyle neath ofa peopl propellor restaraunt sandwhich skiier skiies skiis surboard teir thats
    ther wit womans
"""
# Right of an animal, and an insult if a model says it of a person.
_ANIMALS = "ape baboon chick chimp chimpanzee gorilla hog macaque monkey orangutan pig primate"
_UNFIT = frozenset((_GUESSES + _INSULTS + _EMPTY + _MISSPELT).split())


def is_unfit(word: str) -> bool:
    is_scrap = word.isascii() and len(word) < 3 and word not in ("tv", "ox", "rv")
    return is_scrap or not _UNFIT.isdisjoint([word, *singulars(word)])


def insults_a_person(word: str) -> bool:
    return not {word, *singulars(word)}.isdisjoint(_ANIMALS.split())
