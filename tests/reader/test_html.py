"""What is read of a page is what a browser shows."""

from contextlib import suppress
from html import escape

import pytest
from containers import mutations
from exports import SEEDED, read, saved
from hypothesis import given
from hypothesis import strategies as st

from reader.documents import html
from reader.documents.formats import document_text
from reader.documents.options import DEFAULTS
from tokenization.errors import InputError

pytest.importorskip("inscriptis")

SHOWN = {
    "<title>T</title><p>a &amp;\n <b>b</b><span>c</span><br>d": "T\na & bc\nd",
    "<title>T</title><h1>T</h1>": "T",
    "a<script>x</script><style>p{}</style><!-- x --><template><p>x</template><noscript>x</noscript>b": "ab",
    "<div>a<i hidden>x</i><div style='DISPLAY: none !important'><b style='display:block'>x</b></div>b": "ab",
    "a<div style='max-height:0;overflow:hidden'>x</div><i style='opacity:0'>x</i><i style='font-size:0px'>x</i>": "a",
    "<div style='font-size:0'><p style='font-size:14px'>a</p></div><p style='opacity:0.5'>b": "a\nb",
    "<style>.tab,body{display:none}.tab.on{display:block}</style><p class=tab>x<p class='tab on'>a": "a",
    "<style>@media (max-width:600px){p{display:none}}@media screen{i{display:none}}</style><p>a<i>x</i>": "a",
    "<table><tr><th>a<th>b<tr><td><p>c<p>d<td><p>e<p>f</table>": "a b\nc\nd\ne\nf",
    "<ol start=4><li>a<li>b</ol><dl><dt>c<dd>d</dl><section>e</section>f": "4. a\n5. b\nc\nd\ne\nf",
    "<ruby>合<rp>(<rt>hé<rp>)</ruby>同": "合同",
    "a<input value=Ada><input type=hidden value=x><input type=checkbox checked>": "a Ada ☒",
    "<select><option>x<option selected>a</select>": "a",
    "<html><body>a</body></html><p>b": "a\nb",
    "<pre>a\nb</pre><p style='white-space:pre-wrap'>c\nd": "a\nb\nc\nd",
    "<p style='margin-top:99999em'>in&shy;voice &zwnj;&nbsp;&zwnj;": "invoice",
    "<?xml version='1.0' encoding='utf-8'?><html><p>é": "é",
    "<style>" + "b " * 300 + ", i, :bad( {display:none}</style>a": "a",
    "<style>x b b b b b b, div > i {display:none}</style><div><i>x</i>" + "<b>" * 60 + "a &#1;b": "a b",
    "<font>" * 400 + "a": "a",
}


@pytest.fixture(scope="module")
def text_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("html")
    return lambda content: document_text(saved(folder, content, "a.html"), DEFAULTS)


@pytest.mark.parametrize("markup", SHOWN, ids=lambda markup: markup[:30])
def test_what_a_browser_shows(markup, text_of):
    assert text_of(markup) == SHOWN[markup]


@pytest.mark.parametrize(
    ("declared", "codec", "text"),
    [
        ('<meta charset="gb2312">', "gb18030", "朱镕基€"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=ISO-8859-1">', "cp1252", "“café”"),
        ('<meta charset="iso-8859-1">', "utf-8", "café"),
        ('<meta charset="utf-16">', "utf-8", "café"),
        ('<meta charset="base64">', "utf-8", "café"),
        ('<meta charset="big5">', "utf-16", "合同"),
    ],
)
def test_charsets(declared, codec, text, text_of, caplog):
    assert text_of(f"{declared}<p>{text}".encode(codec)) == text and not caplog.text


def test_what_a_page_links_to_is_not_read(tmp_path):
    other, sheet = saved(tmp_path, "secret").as_uri(), saved(tmp_path, "p{display:none}", "a.css").as_uri()
    page = f'<link rel=stylesheet href="{sheet}"><p>a</p><iframe src="{other}"></iframe><object data="{other}">'
    assert [one.text for one in read("classification", saved(tmp_path, page, "a.htm"), False)] == ["a"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "no text"), ("<title>App</title><script>go()</script>", "no text"), (bytes(99), "not HTML"),
     ("a" + "<div>" * 600, "500 levels"), ("a" + "<div>" * 100_000, "500 levels"), ("<" * 1_000_001, "tags")],
    ids=["empty", "script", "binary", "deep", "deeper", "tags"],
)  # fmt: skip
def test_refusals(content, cause, text_of):
    with pytest.raises(InputError, match=rf"a\.html: .*{cause}"):
        text_of(content)


def test_the_limits_on_time_and_size(text_of, monkeypatch):
    monkeypatch.setattr("reader.documents.html_styles.MAX_STYLE_SECONDS", -1)
    with pytest.raises(InputError, match="applying its styles"):
        text_of("a")
    monkeypatch.setattr(html, "MAX_HTML_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        text_of("a" * 11)


TAGS = st.sampled_from(["{}", "<p>{}</p>", "<b>{}</b>", "<table><tr><td>{}</table>", "<i hidden>x</i>{}", "<font>{}"])


@SEEDED
@given(st.lists(st.tuples(TAGS, st.text("a文<&😀", min_size=1, max_size=4)), min_size=1, max_size=6))
def test_words_come_back_in_order(text_of, pieces):
    assert text_of(" ".join(tag.format(escape(word)) for tag, word in pieces)).split() == [word for _, word in pieces]


def test_damage_gives_text_or_an_input_error(text_of):
    for damaged in mutations("".join(list(SHOWN)[:-3]).encode(), 60):
        with suppress(InputError):
            assert text_of(damaged).encode()
