"""Messages in .eml, .mbox and .msg files."""

import base64
import gzip
import logging
import struct
import tracemalloc
from contextlib import suppress
from email.message import EmailMessage

import pytest
from containers import compound_file, mutations, picture
from exports import SEEDED, pdf, read, saved
from hypothesis import given
from hypothesis import strategies as st

from reader import PagedText, read_records
from reader.documents import embedded, mail
from reader.documents.formats import document_text
from reader.documents.options import DEFAULTS
from reader.tables.table import MissingExtra
from tokenization.errors import InputError

pytest.importorskip("inscriptis")
pytest.importorskip("pypdfium2")

CHINESE = "请在本月底之前支付合同规定的全部款项，谢谢您的合作。"


@pytest.fixture(scope="module")
def text_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mail")
    return lambda content, name="a.eml": document_text(saved(folder, content, name), DEFAULTS)


def part(kind, content, *headers):
    content = content.encode() if isinstance(content, str) else content
    return "\r\n".join([*headers, f"Content-Type: {kind}", "", ""]).encode() + content


def attached(name, content, kind="application/octet-stream", disposition="attachment"):
    headers = f'Content-Disposition: {disposition}; filename="{name}"', "Content-Transfer-Encoding: base64"
    return part(kind, base64.encodebytes(content), *headers)


def multipart(kind, *parts, subject=None):
    line = b"--=%d=" % sum(map(len, parts))
    content = b"".join(line + b"\r\n" + one + b"\r\n" for one in parts) + line + b"--\r\n"
    return part(f'multipart/{kind}; boundary="{line[2:].decode()}"', content, *[f"Subject: {subject}"] * bool(subject))


def message(*parts):
    return multipart("mixed", part("text/plain", "body"), *parts, subject="S")


@SEEDED
@given(
    st.lists(st.text("a文é😀=?", min_size=1, max_size=9).filter(lambda word: "=?" not in word), min_size=1, max_size=9),
    st.sampled_from(["utf-8", "gb18030"]),
    st.sampled_from(["base64", "quoted-printable", "8bit"]),
)
def test_what_the_library_writes_comes_back(text_of, words, charset, transfer):
    written, text = EmailMessage(), " ".join(words)
    written["Subject"] = words[0]
    written.set_content(text, charset=charset, cte=transfer)
    written.add_attachment(text, charset=charset, filename="附件.txt")
    assert text_of(bytes(written)) == f"{words[0]}\n\n{text}\n\n{text}"


@pytest.mark.parametrize(
    ("plain", "body"),
    [
        ("Pay *invoice* 7 by Friday", "Pay *invoice* 7 by Friday"),
        ("This message needs a mail program that shows HTML.", "Pay invoice 7 by Friday"),
        ("<html>Pay invoice 7 by Friday", "Pay invoice 7 by Friday"),
        ("", "Pay invoice 7 by Friday"),
    ],
)
def test_the_plain_body_is_read_unless_it_is_a_stub(plain, body, text_of, caplog):
    rich = part("text/html", "<p>Pay <b>invoice</b> 7 by Friday")
    assert text_of(multipart("alternative", part("text/plain", plain), rich, part("text/calendar", "x"))) == body
    with_file = multipart("mixed", rich, attached("a.txt", b"file", disposition="inline"))
    assert text_of(multipart("alternative", part("text/plain", plain), with_file)) == f"{body}\n\nfile"
    assert not caplog.text


@pytest.mark.parametrize(
    ("declared", "codec", "text"),
    [
        ("gb2312", "gb18030", "朱镕基€"),
        ("x-gbk", "gbk", "学校"),
        ("ISO-8859-1", "cp1252", "“café”"),
        ("us-ascii", "utf-8", "café"),
        ("unknown-8bit", "utf-8", "合同"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("iso-2022-jp", "iso-2022-jp", "契約"),
    ],
)
def test_charsets_of_bodies_and_subjects(declared, codec, text, text_of, caplog):
    data = text.encode(codec)
    halves = (f"=?{declared}?B?{base64.b64encode(half).decode()}?=" for half in (data[:1], data[1:]))
    subject = "Subject: Re: " + "\r\n ".join(halves) + " end"
    assert text_of(part(f"text/plain; charset={declared}", data, subject)) == f"Re: {text} end\n\n{text}"
    assert not caplog.text


def test_undeclared_and_damaged_text_is_read_with_a_warning(text_of, caplog):
    data = CHINESE.encode("gbk")
    assert text_of(b"Subject: " + data + b"\r\n" + part("text/plain; charset=gb2312", "x")) == f"{CHINESE}\n\nx"
    assert not caplog.text
    assert text_of(part("text/plain; charset=utf-8", data)) == CHINESE and "read as gb18030" in caplog.text
    assert text_of(part("text/html", b"<meta charset=gbk>" + data)) == CHINESE
    assert text_of(part("text/plain", CHINESE.encode() + b"\xff")) == CHINESE + "\ufffd" and "U+FFFD" in caplog.text
    assert text_of(message()[:-12]).startswith("S\n\nbody") and "cut short" in caplog.text


def test_flowed_lines_are_joined(text_of):
    assert text_of(part("text/plain; format=flowed; delsp=yes", "合 \r\n同\r\n-- \r\nAda")) == "合同\n-- \nAda"
    assert text_of(part("text/plain; format=flowed", "one \r\n From two")) == "one From two"


def test_attachments_and_forwarded_messages(text_of, tmp_path, caplog):
    inner = multipart("mixed", attached("scan", pdf([["deep"]])), subject="Inner")
    text = text_of(
        message(
            attached(tmp_path / "escaped.pdf", pdf([["first"]])),
            attached("a.htm", "<meta charset=big5>合同".encode("gbk"), "text/html; charset=gbk"),
            part("message/rfc822", inner),
            attached("forward", inner, "message/rfc822"),
            attached("smime.p7s", b"x", "application/pkcs7-signature"),
        )
    )
    assert text.split("\n\n") == ["S", "body", "first", "合同", "Inner", "deep", "Inner", "deep"]
    assert not caplog.text and not list(tmp_path.iterdir())


def test_unread_attachments_are_named(text_of, caplog, monkeypatch):
    monkeypatch.setattr(embedded, "MAX_EMBEDDED_BYTES", 99)
    files = {"=?utf-8?Q?=C3=A9.zip?=": b"PK", "b.pdf": b"%PDF-", "c.txt": gzip.compress(b"x"), "d.txt": b"x" * 100}
    assert text_of(message(*(attached(*file) for file in files.items()))) == "S\n\nbody"
    causes = {"é.zip": "not supported", "b.pdf": "damaged", "c.txt": "not supported", "d.txt": "limit"}
    for warning, (name, cause) in zip(caplog.messages, causes.items(), strict=True):
        assert f"a.eml, attachment '{name}' is not read" in warning and cause in warning and "ernie-" not in warning


def test_logos_are_passed_over_and_scans_are_read_if_they_can_be(text_of, monkeypatch, caplog):
    pytest.importorskip("PIL")
    content = message(attached("logo.png", picture(600, 200), "image/png", "inline"), attached("a.png", picture(9, 9)))

    def recognize(path, options):
        logging.getLogger("reader.documents.pdf").warning("%s: came out poorly.", path)
        return f"depth {options.depth}"

    def missing(path, options):
        raise MissingExtra("OCR needs Tesseract. Install it.")

    monkeypatch.setattr("reader.documents.formats.read_picture", recognize)
    assert text_of(message(attached("b.eml", content))) == "S\n\nbody\n\nS\n\nbody\n\ndepth 2"
    assert "a.eml, attachment 'b.eml', attachment 'a.png': came out poorly" in caplog.text
    monkeypatch.setattr("reader.documents.formats.read_picture", missing)
    assert text_of(content) == "S\n\nbody" and "'a.png' is not read: OCR needs Tesseract" in caplog.text
    assert "logo" not in caplog.text


@pytest.mark.parametrize(("kind", "expected"), [("mixed", "S\n\nbody\n\nreceipt"), ("related", "S\n\nbody")])
def test_a_content_id_alone_does_not_make_a_picture_a_logo(kind, expected, text_of, monkeypatch):
    pytest.importorskip("PIL")
    monkeypatch.setattr("reader.documents.formats.read_picture", lambda path, options: "receipt")
    small = b"Content-ID: <f_1>\r\n" + attached("a.png", picture(600, 400), "image/png")
    assert text_of(multipart(kind, part("text/plain", "body"), small, subject="S")) == expected


def test_the_pages_of_attachments_count_as_recognized(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "reader")
    monkeypatch.setattr("reader.documents.formats.read_pdf", lambda *_: PagedText.of_pages(["a", "b"], [1, 2]))
    content = message(attached("a.pdf", b"%PDF-"))
    saved(tmp_path, message(part("message/rfc822", content)), "a.eml")
    saved(tmp_path, b"From a@b.c Mon Jan  1 00:00:00 2024\n" + content, "b.mbox")
    assert len(list(read_records(tmp_path, labelled=False))) == 2 and "4 page(s) in 2 file(s)" in caplog.text


def test_the_depth_of_forwarded_messages_is_limited(text_of, caplog):
    content = message()
    for _ in range(12):
        content = message(part("message/rfc822", content))
    assert text_of(content).count("body") == 11 and "limit of 10 messages" in caplog.text


REFUSED = {
    "not a message": b"Dear Ada,\nhello",
    "no subject, no text": part("text/plain", " "),
    "encrypted": part("application/pkcs7-mime", "x", "Subject: S"),
    "cannot be told apart": part("multipart/mixed; boundary=a", "x"),
    "base64 is cut short": part("text/plain", "YWJjZ", "Content-Transfer-Encoding: base64"),
    "50 levels": part("message/rfc822", "") * 5000,
    "1,000 attachments": message(*[part("a/b", "")] * 1001),
    "10,000 parts": message(*[b""] * 10_001),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(cause, text_of):
    with pytest.raises(InputError, match=rf"a\.eml: .*{cause}"):
        text_of(REFUSED[cause])


SEPARATOR = b"From ada@example.com Mon Jan  1 09:00:00 2024\n"


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_a_mailbox_has_an_item_for_each_message(packed, tmp_path, monkeypatch):
    monkeypatch.setattr(mail, "MAX_MESSAGE_BYTES", 999)
    messages = [b"Subject: one\n\n>From here\n\nFrom now on\nwe pay\n", b"\n", message(b"x" * 999), message()]
    path = saved(tmp_path, packed(b"".join(SEPARATOR + one + b"\n" for one in messages)), "a.mbox")
    first, empty, large, last = mail.mbox_messages(path)
    assert (first, last) == ("one\n\nFrom here\n\nFrom now on\nwe pay", "S\n\nbody")
    assert isinstance(empty, InputError) and str(empty).startswith(f"{path}#2: ")
    assert str(large).startswith(f"{path}#3: it is larger")
    for content, cause in ((message(), "not a mailbox"), (b"", "empty")):
        with pytest.raises(InputError, match=cause):
            list(mail.mbox_messages(saved(tmp_path, content, "a.mbox")))


def test_a_mailbox_is_streamed(tmp_path):
    path = saved(tmp_path, (SEPARATOR + b"Subject: S\n\n" + b"x" * 50_000 + b"\n") * 200, "a.mbox")
    tracemalloc.start()
    try:
        assert sum(1 for _ in mail.mbox_messages(path)) == 200
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


def properties(values, header=32, attachments=()):
    """Of Outlook, by their tags. An integer's type is added here."""
    table, streams = bytes(header), {}
    for tag, value in values.items():
        if isinstance(value, int):
            table += struct.pack("<HH4xQ", 3, tag, value)
        else:
            streams[f"__substg1.0_{tag}"] = value.encode("utf-16-le") if isinstance(value, str) else value
    folders = {f"__attach_version1.0_#{number:08X}": properties(one, 8) for number, one in enumerate(attachments)}
    return {"__properties_version1.0": table, **streams, **folders}


def outlook_message():
    forwarded = properties({0x3FFD: 936, "0037001E": "朱镕基\0".encode("gbk")}, 24)
    attachments = [
        {0x3705: 1, "3707001F": "a.pdf", "37010102": pdf([["file"]])},
        {0x3705: 5, "3701000D": forwarded},
        {0x3705: 2, "3707001F": "linked.docx"},
    ]
    return compound_file(properties({"0037001F": "合同", "1000001F": "one\r\ntwo\0"}, attachments=attachments))


def test_an_outlook_message(tmp_path, caplog):
    [example] = read("classification", saved(tmp_path, outlook_message(), "a.msg"), labelled=False)
    assert example.text == "合同\n\none\ntwo\n\nfile\n\n朱镕基"
    assert "attachment 'linked.docx' is not read" in caplog.text


def test_outlooks_bodies_in_html_and_rtf(text_of):
    from compressed_rtf import compress

    html = {0x3FDE: 936, "10130102": "<p>合同".encode("gbk")}
    assert text_of(compound_file(properties(html)), "a.msg") == "合同"
    rtf = rb"{\rtf1\ansi\ansicpg936\fromhtml1{\*\htmltag <p>}\'ba\'cf\u21516?\par \u-10179?\u-8704?}"
    assert text_of(compound_file(properties({"10090102": compress(rtf)})), "a.msg") == "合同\n😀"
    for content in (message(), outlook_message()[:-600], compound_file({"WordDocument": b"x"})):
        with pytest.raises(InputError, match=r"a\.msg: not an Outlook message"):
            text_of(content, "a.msg")


def test_damage_gives_text_or_an_input_error(text_of):
    bodies = part("text/plain; charset*=utf-8''gbk; format=flowed", "文"), part("text/html", "<p>a")
    inner = part("message/rfc822", b"Subject: =?gbk?B?us8=?= =?utf-8?Q?=C3=A9?=\r\n\r\nx")
    whole = message(multipart("alternative", *bodies), inner, attached("a.txt", b"x", "text/plain; charset=utf-8"))
    for name, content in (("a.eml", whole), ("a.msg", outlook_message())):
        for damaged in mutations(content, 100):
            with suppress(InputError):
                assert text_of(damaged, name).encode()
