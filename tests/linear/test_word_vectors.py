"""Static word vectors."""

import numpy as np
import pytest

from ernie.linear.folds import Fit
from ernie.linear.word_vectors import Lexicon, WordVectors, extend_by_embeddings
from ernie.tasks import Example
from reader.terms import Words


def words_of(*texts):
    return Words.of([Example(0, text, None, None, "") for text in texts])


def test_the_lexicon_has_the_documents_words_and_the_encoders_in_their_script():
    pieces = ["▁Act", "##at", "[CLS]", "мир", "中文", "文中文", "cat", "12"]
    lexicon = Lexicon.of(words_of("A cat, 12", "a 中文"), pieces, 2)
    assert lexicon.texts[0] == "a" and lexicon.texts[-1] == "act"
    assert dict(zip(lexicon.texts, lexicon.frequencies.tolist(), strict=True)) == {
        "a": 2, "cat": 1, "中": 1, "文": 1, "中文": 1, "act": 0,
    }  # fmt: skip


@pytest.mark.parametrize("text", ["İstanbul ǆ ﬁn ½ ß", "ภาษาไทย ทำ", "مرحبا ﷺ", "ｶﾞｷﾞ かな ㈱ ㍿", "हिन्दी", "... 12", ""])
def test_any_script_gives_a_lexicon_with_one_term_for_each_text(text):
    lexicon = Lexicon.of(words_of(text, "x"), text.split(), 2)
    assert len(set(lexicon.hashes.tolist())) == len(lexicon.texts) and set(lexicon.views.tolist()) <= {0, 1}
    assert np.isfinite(WordVectors(lexicon, np.eye(len(lexicon.texts))).of_documents(words_of(text))).all()


def test_a_word_that_no_document_has_scores_like_its_neighbour():
    lexicon = Lexicon.of(words_of("good", "bad", "fine wool"), ["nice", "awful", "woe", "glad"], 2)
    sides = {"good": 1, "glad": 1, "bad": -1, "woe": -1}
    vectors = WordVectors(lexicon, np.array([[sides.get(text, 0), len(text)] for text in lexicon.texts], float))
    good, bad = vectors.of_documents(words_of("good", "bad"))
    model = vectors.with_head(Fit((good - bad)[:, None], np.float32([0])))
    glad, woe, unknown = model.scores(words_of("glad", "woe", "xyzzy"))[:, 0]
    assert glad > unknown == 0 > woe


def test_unread_vectors_follow_the_embeddings():
    generator = np.random.default_rng(0)
    embeddings = generator.normal(size=(300, 5))
    true = embeddings @ generator.normal(size=(5, 4)) + 3
    found = extend_by_embeddings(true[:200], embeddings)
    np.testing.assert_array_equal(found[:200], true[:200])
    assert np.linalg.norm(found[200:] - true[200:]) < 0.15 * np.linalg.norm(true[200:] - 3)
