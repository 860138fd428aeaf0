import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhand.annotations.readers.fha_kitchens import read_vocabulary
from mmhand.annotations.readers.h2o import ACTIONS
from mmhand.errors import InputError
from mmhand.labels.opposites import guess_opposites, opposite_ids
from mmhand.labels.triplets import Triplet, mirror_ids, mirror_label, parse_triplet
from tests.helpers import real

words = st.from_regex(r"[a-zäö]{1,6}(-[a-z]{1,6}){0,2}", fullmatch=True)


@given(st.builds(Triplet, words, words, words))
def test_every_spelling_of_a_triplet_reads_the_same(triplet):
    paper = "(" + ",".join(triplet).replace("-", "_") + ")"
    for text in (str(list(triplet)), triplet.name, f"< {triplet.name.upper()} >", paper):
        assert parse_triplet(text) == triplet


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a, b",
        "a,b,c,d",
        "(a,b,c),(d,e,f)",
        "['a', '', 'c']",
        "[" * 9999,
        "a" + " " * 290 + ",",
        "_,_,_",
    ],
)
def test_other_text_is_no_triplet(text):
    assert parse_triplet(text) is None


@pytest.mark.parametrize(
    ("name", "mirrored"),
    [
        ("L-O", "R-O"),
        ("O-O", "O-O"),
        ("hand-left, hold, avocado-right", "hand-right, hold, avocado-left"),
        ("hand-left, hold, screwdriver", "hand-right, hold, screwdriver"),
        ("knife, cut, leftovers", "knife, cut, leftovers"),
        ("Left hand", "Right hand"),
        ("hand-rigth, hold, cup", None),
        ("hand-right, screw-on, lid", None),
    ],
)
def test_mirror_labels(name, mirrored):
    assert mirror_label(name) == mirrored


def test_mirroring_the_real_vocabulary_twice_is_the_identity():
    classes = read_vocabulary(real("fha_kitchens/action_triplet.csv")).classes
    mirror = mirror_ids(classes)
    assert len(classes) == 881
    assert all(mirror[other] == own for own, other in enumerate(mirror) if other >= 0)
    handed = [
        mirror[i] >= 0
        for i, name in enumerate(classes)
        if name.startswith(("hand-left", "hand-right"))
    ]
    # 256 by the hand alone, and two more in which the avocado changes sides too.
    assert (len(handed), sum(handed)) == (601, 258)


def test_opposites_are_guessed_from_names():
    names = [
        "Screw",
        "unscrew",
        "open_milk",
        "close_milk",
        "open_wallet",
        "under",
        "grabber",
        "placeber",
    ]
    assert guess_opposites(names) == [("Screw", "unscrew"), ("open_milk", "close_milk")]
    assert len(guess_opposites(ACTIONS)) == 8 + 3 + 3


@pytest.mark.parametrize("pairs", [[("a", "a")], [("a", "z")], [("a", "b"), ("a", "c")]])
def test_impossible_pairs_are_refused(pairs):
    with pytest.raises(InputError):
        opposite_ids(["a", "b", "c"], pairs)
