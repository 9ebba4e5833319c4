import pytest
import torch

from dst_cl import Dialogue, Exchange, InputError, Scope, Task, Tracker
from dst_cl_plugins.backbones.trade.backbone import Trade
from dst_cl_plugins.backbones.trade.encoder import Encoder
from dst_cl_plugins.backbones.trade.vocabulary import History, Vocabulary, window, words_of
from dst_cl_plugins.toolkit.vectors import character_vectors, initial_vectors
from support import batch_of, grown, overfit, said


def trade(**options):
    return Trade(**{"width": 32, "word_pieces": "", **options})


def test_words():
    assert (
        "|".join(words_of("At 10:30, $4.50 in Zoë's 東京")) == "at|10:30|,|$|4.50|in|zoë|'|s|東|京"
    )


def test_the_encoder_is_a_bidirectional_gru_with_summed_directions():
    encoder, reference = Encoder(4), torch.nn.GRU(4, 4, batch_first=True, bidirectional=True)
    reverse = {f"{name}_reverse": value for name, value in encoder.backwards.state_dict().items()}
    reference.load_state_dict({**encoder.forwards.state_dict(), **reverse})
    words = torch.randn(2, 5, 4)
    states, summary = encoder(words, torch.tensor([3, 5]))
    expected, last = reference(words[:1, :3])
    torch.testing.assert_close(states[0, :3], expected[0, :, :4] + expected[0, :, 4:])
    torch.testing.assert_close(summary[0], last.sum(dim=0)[0])


def test_the_history_is_limited_in_turns_and_in_words():
    vocabulary = Vocabulary(["<unknown>", "<end>", ";", "a", "b", "c", "d"])
    history = vocabulary.heard(History(), "a", "b b", "c", "d d")

    def read(turns, words):
        part = window(history, turns, words)
        return " ".join(vocabulary.words[i] for i in part.ids), part.truncated

    assert read(0, 99) == ("a ; b b ; c ; d d ;", False)
    assert read(1, 99) == ("c ; d d ;", False)
    assert read(0, 7) == ("b ; c ; d d ;", True)


def test_the_vocabulary_holds_the_training_words_of_learned_tasks_alone(run, write_lines):
    lines = [
        {
            "id": word,
            "task": task,
            "split": split,
            "turns": [{"user": word, "state": {f"{task}-x": word}}],
        }
        for task in "ab"
        for split in ("train", "dev", "test")
        for word in [task + split]
    ]
    results = run("trade", data=write_lines("d.jsonl", lines), epochs=1, forward_transfer=True)
    backbone = Tracker.load(results.folder).backbone
    assert backbone.vocabulary.words[5:] == ["atrain", "btrain"]
    assert [len(block) for block in backbone.word_blocks] == [6, 1]


def test_word_dropout_teaches_it_to_copy_a_word_it_never_saw():
    cities = [f"city{letter}" for letter in "abcdefghijkl"]
    train = [Dialogue(city, [said(f"go to {city} now", a_x=city)]) for city in cities]
    backbone = overfit(grown(trade(dropout=0), ["a-x"], train), ["a-x"], train, steps=80, lr=1e-2)
    (answer,) = backbone.track([backbone.start(Scope(("a-x",)))], [Exchange(user="go to Łódź now")])
    assert answer.state == {"a-x": "Łódź"}


def test_a_slot_vector_is_its_domains_plus_its_names():
    backbone = grown(trade(), ["hotel-day", "hotel-area"])
    backbone.grow(Task("next", ("taxi-day", "taxi-area")))
    vectors = backbone.slot_vectors()
    difference = vectors["hotel-day"] - vectors["hotel-area"]
    assert difference.any()
    torch.testing.assert_close(difference, vectors["taxi-day"] - vectors["taxi-area"])


def test_the_loss_weights_are_options():
    backbone = grown(trade(gate_weight=2, value_weight=0.5), ["a-x"])
    losses = backbone(batch_of(backbone, ["a-x"], said("hi"))).losses
    assert (losses["gates"].weight, losses["values"].weight) == (2, 0.5)


class TestVectors:
    @pytest.mark.parametrize(
        "content",
        [
            b"the 1 2\nrome 3 4\n",
            b"\xef\xbb\xbfthe 1 2\r\n\r\nrome 3 4 \r\n",
            b"2 2\nthe 1 2\nrome 3 4",
            b"the\t1\t2\nROME\t9\t9\nrome\t3\t4\nRome\t8\t8\n",
            b"The 1 2\nrome 3 4\nrome and 7 7\n",
        ],
    )
    def test_a_glove_file_fills_the_front_and_characters_the_rest(self, tmp_path, content):
        (tmp_path / "v.txt").write_bytes(content)
        vectors = initial_vectors(["rome", "the", "other"], 6, "v.txt", "")
        assert vectors[:2, :2].tolist() == [[3, 4], [1, 2]]
        assert vectors[:, 2:].equal(character_vectors(["rome", "the", "other"], 4))

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            (b"", "not a file of word vectors"),
            (b"the 1 2\nrome 3", "line 2"),
            (b"the 1 2\nrome 3 x", "line 2"),
            (b"the 1 2\nrome 3 nan", "line 2"),
            (b"the 1 2\nrome 0.3 0.4 0.5", "line 2"),
            (b"the 1 2 3 4 5 6 7", "backbone.width to 7"),
            (b"\xff\xfe", "UTF-8"),
        ],
    )
    def test_a_bad_file_is_named(self, tmp_path, content, message):
        (tmp_path / "v.txt").write_bytes(content)
        with pytest.raises(InputError, match=message):
            initial_vectors(["rome"], 6, "v.txt", "")

    def test_words_that_are_spelled_alike_start_close(self):
        hotel, hotels, taxi = character_vectors(["hotel", "hotels", "taxi"], 100)
        assert hotel @ hotels > 3 * abs(hotel @ taxi)

    def test_word_pieces_give_a_word_the_same_vector_in_any_step(self, encoder):
        first, later = (initial_vectors(w, 16, "", encoder) for w in (["rome"], ["x", "rome"]))
        assert first[0].equal(later[1])


def test_a_domain_with_no_dialogues_can_start_between_the_others():
    backbone = grown(trade(unseen_domain="mean"), ["a-x", "b-x", "b-y"])
    backbone.grow(Task("unseen", ("c-x",)))
    backbone.grow(Task("seen", ("d-x",), [Dialogue("d", [said("Rome", d_x="Rome")])]))
    vectors = backbone.slot_vectors()
    middle = (vectors["a-x"] + vectors["b-x"]) / 2
    torch.testing.assert_close(vectors["c-x"], middle)
    assert not torch.allclose(vectors["d-x"], middle, atol=0.01)


def test_without_none_only_filled_slots_are_generated():
    turns, slots = (said("Rome", a_y="Rome"), said("no")), ["a-x", "a-y"]
    backbone = grown(trade(generate_none=False), slots, [Dialogue("d", turns)])
    output = backbone(batch_of(backbone, slots, *turns), frozenset({"token_log_probs"}))
    rows = output.taps["token_log_probs"]
    assert (rows.example.tolist(), rows.slot.tolist()) == ([0, 0], [1, 1])
    assert output.losses["gates"].count == 4
