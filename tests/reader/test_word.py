"""What is read of a Word file is what its pages show."""

from contextlib import suppress

import pytest
from containers import mutations, picture, zipped
from exports import SEEDED, saved
from hypothesis import given
from hypothesis import strategies as st

from reader.documents.formats import document_text
from reader.documents.options import DocumentOptions
from reader.documents.pages import PagedText, recognized_pages
from reader.documents.word_numerals import numeral
from reader.tables.table import MissingExtra
from tokenization.errors import InputError

pytest.importorskip("lxml")

USUAL = "http://schemas.openxmlformats.org/{}/2006/"
STRICT = "http://purl.oclc.org/ooxml/{}/"
LONG = "word " * 30


def parts_of(body, links=(), space=USUAL, **parts):
    """Each of `parts` is linked with its name as the kind and the id. `links` are further kinds and targets."""
    relations = space.format("officeDocument") + "relationships"
    names = f'xmlns="{space.format("wordprocessingml")}main" xmlns:w="{space.format("wordprocessingml")}main"'

    def listing(pairs):
        rows = (f'<Relationship Id="{kind}" Type="{relations}/{kind}" Target="{target}"/>' for kind, target in pairs)
        return f'<Relationships xmlns="{USUAL.format("package")}relationships">{"".join(rows)}</Relationships>'

    return {
        "_rels/.rels": listing([("officeDocument", "word/document.xml")]),
        "word/_rels/document.xml.rels": listing([*links, *((kind, f"{kind}.xml") for kind in parts)]),
        "word/document.xml": f'<document {names} xmlns:r="{relations}"><body>{body}</body></document>',
        **{f"word/{kind}.xml": f"<{kind} {names}>{content}</{kind}>" for kind, content in parts.items()},
    }


@pytest.fixture(scope="module")
def text_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("word")

    def text_of(body, files=None, ocr="auto", **more):
        content = zipped(parts_of(body, **more) | (files or {}))
        return document_text(saved(folder, content, "a.docx"), DocumentOptions(ocr=ocr))

    return text_of


def run(text, properties=""):
    return f"<r><rPr>{properties}</rPr><t>{text}</t></r>"


def paragraph(content, properties=""):
    return f"<p><pPr>{properties}</pPr>{content if content.startswith('<') else run(content)}</p>"


def field(form="", instruction="", result=None):
    shown = "" if result is None else f'<r><fldChar w:fldCharType="separate"/></r>{run(result)}'
    begin = f'<r><fldChar w:fldCharType="begin"><ffData>{form}</ffData></fldChar></r>'
    return f'{begin}{instruction}{shown}<r><fldChar w:fldCharType="end"/></r>'


def control(properties, content):
    return f"<sdt><sdtPr>{properties}</sdtPr><sdtContent>{content}</sdtContent></sdt>"


def style(name, content):
    return f'<style w:styleId="{name}">{content}</style>'


MENU = '<listEntry w:val="Question"/><listEntry w:val="Complaint"/>'
SHOWN = {
    "chosen entry": (field(f'<ddList><result w:val="1"/>{MENU}</ddList>'), "Complaint"),
    "first entry": (field(f"<ddList>{MENU}</ddList>", result="Question"), "Question"),
    "ticked": (field("<checkBox><checked/></checkBox>"), "☒"),
    "ticked by default": (field('<checkBox><default w:val="1"/></checkBox>'), "☒"),
    "unticked again": (field('<checkBox><default w:val="1"/><checked w:val="0"/></checkBox>'), "☐"),
    "typed": (field('<textInput><default w:val="name"/></textInput>', result="Ada"), "Ada"),
    "default value": (field('<textInput><default w:val="none"/></textInput>'), "none"),
    "field in an instruction": (field(instruction=field(result="1"), result="Madam"), "Madam"),
    "unclosed field": ('<r><fldChar w:fldCharType="begin"/></r>' + run("kept"), "kept"),
    "symbols": ('<r><sym w:font="Wingdings 2" w:char="0052"/><sym w:font="Symbol" w:char="F0B3"/></r>', "☑≥"),
    "symbol font": (run("þ", '<rFonts w:ascii="Wingdings"/>'), "☑"),
    "hidden": (run("note", "<vanish/>") + run("seen", '<vanish w:val="false"/>'), "seen"),
    "hidden by style": (run("note", '<rStyle w:val="Note"/>'), ""),
    "shown against style": (run("seen", '<rStyle w:val="Note"/><vanish w:val="0"/>'), "seen"),
    "placeholder": (control("<showingPlcHdr/>", run("Click or tap here to enter text.")), ""),
    "filled control": (control('<showingPlcHdr w:val="0"/>', run("Ada")), "Ada"),
    "ruby": (f"<r><ruby><rt>{run('hé')}</rt><rubyBase>{run('合')}</rubyBase></ruby></r>", "合"),
    "ruby field": (field(instruction=r"<r><instrText>EQ \* jc2 \o\ad(\s\up 9(hé),合)</instrText></r>"), "合"),
    "emoji": (
        '<r><AlternateContent><Choice><symEx w:char="1F60A"/></Choice><Fallback><t>😊</t></Fallback>'
        "</AlternateContent></r>",
        "😊",
    ),
}
HIDING = style("Secret", "<rPr><vanish/></rPr>") + style("Note", '<basedOn w:val="Secret"/>')


@pytest.mark.parametrize("name", SHOWN)
def test_what_the_page_shows(name, text_of):
    content, shown = SHOWN[name]
    assert text_of(paragraph(run("[") + content + run("]")), styles=HIDING) == f"[{shown}]"


def test_a_diagram_is_read_in_the_order_of_its_outline_and_a_chart_by_its_names(text_of):
    points = "".join(f'<pt modelId="{word}"><t>{paragraph(word)}</t></pt>' for word in ("Offer", "Interview"))
    order = '<cxn srcId="0" destId="Offer" srcOrd="1"/><cxn srcId="0" destId="Interview" srcOrd="0"/>'
    diagram = f'<ptLst>{points}<pt modelId="0" type="doc"/></ptLst><cxnLst>{order}</cxnLst>'
    chart = paragraph("Sales") + "<strCache><pt><v>North</v></pt></strCache><numCache><pt><v>1</v></pt></numCache>"
    body = paragraph(run("Process:") + '<r><relIds r:dm="diagramData"/><chart r:id="chart"/></r>')
    assert " ".join(text_of(body, diagramData=diagram, chart=chart).split()) == "Process: Interview Offer Sales North"


def test_the_strict_format(text_of):
    body = paragraph(run("Minutes") + run("note", '<vanish w:val="true"/>'))
    assert text_of(body, space=STRICT, footer=paragraph("footer")) == "Minutes\nfooter"


def test_links_to_nothing_matter_only_where_text_is_lost(text_of, caplog):
    assert text_of(paragraph("Minutes"), links=[("image", "../NULL")]) == "Minutes" and not caplog.text
    assert text_of(paragraph("Minutes") + "<OLEObject/>", links=[("header", "/word/gone.xml")]) == "Minutes"
    assert "word/gone.xml is missing" in caplog.text and "an embedded object is not read" in caplog.text


def level(index, pattern, kind="decimal", more=""):
    inner = f'<start w:val="1"/><numFmt w:val="{kind}"/><lvlText w:val="{pattern}"/>{more}'
    return f'<lvl w:ilvl="{index}">{inner}</lvl>'


def definition(number, *content):
    return f'<abstractNum w:abstractNumId="{number}">{"".join(content)}</abstractNum>' + instance(number, number)


def instance(number, of, more=""):
    return f'<num w:numId="{number}"><abstractNumId w:val="{of}"/>{more}</num>'


def item(number, index, text="x", more=""):
    return paragraph(text, f'<numPr><ilvl w:val="{index}"/><numId w:val="{number}"/></numPr>{more}')


NEVER_RESTARTS = '<lvlRestart w:val="0"/>'
OUTLINE = definition(
    1, level(0, "%1."), level(1, "%1.%2", more='<pStyle w:val="Clause"/>'), level(2, "(%3)", "lowerLetter")
)
LISTS = "".join([
    OUTLINE,
    instance(2, 1),
    instance(3, 1, '<lvlOverride w:ilvl="0"><startOverride w:val="4"/></lvlOverride>'),
    definition(4, level(0, "Article %1", "upperRoman"), level(1, "%1.%2", "decimalZero", "<isLgl/>")),
    definition(5, level(0, "第%1章", "chineseCounting"), level(1, "第%2条", "chineseCounting", NEVER_RESTARTS)),
    definition(6, level(0, "\uf0b7", "bullet")),
    definition(7, '<numStyleLink w:val="Contract"/>'),
    instance(8, 1, f'<lvlOverride w:ilvl="0">{level(0, "%1)", "upperLetter")}</lvlOverride>'),
])  # fmt: skip
NUMBERED = style("Clause", '<pPr><numPr><numId w:val="1"/></numPr></pPr>') + "".join([
    style("Sub", '<basedOn w:val="Clause"/>'),
    style("Contract", '<pPr><numPr><numId w:val="4"/></numPr></pPr>'),
    style("Circle", '<basedOn w:val="Circle"/>'),
])  # fmt: skip


@pytest.mark.parametrize(
    ("items", "labels"),
    [
        ([(1, 0), (1, 1), (1, 2), (1, 2), (1, 1), (1, 2), (1, 0), (1, 1)], "1. 1.1 (a) (b) 1.2 (a) 2. 2.1"),
        ([(1, 0), (2, 0), (3, 0), (3, 1), (3, 0), (1, 0), (8, 0)], "1. 2. 4. 4.1 5. 6. G)"),
        ([(1, 1), (1, 0)], "1.1 2."),
        ([(4, 0), (7, 0), (4, 1)], "Article I Article II 2.01"),
        ([(5, 0), (5, 1), (5, 0), (5, 1)], "第一章 第一条 第二章 第二条"),
        ([(6, 0), (0, 0), (99, 0), (1, 8)], ""),
    ],
)
def test_list_numbers(items, labels, text_of):
    text = text_of("".join(item(*one) for one in items), numbering=LISTS, styles=NUMBERED)
    assert " ".join(word for word in text.split() if word != "x") == labels


def test_numbers_from_styles_pass_over_deleted_and_hidden_paragraphs(text_of):
    body = [
        item(3, 0, "Term"),
        paragraph("Length", '<pStyle w:val="Clause"/>'),
        item(1, 1, "<del><r><delText>old</delText></r></del>", "<rPr><del/></rPr>"),
        item(1, 1, run("note", "<vanish/>"), "<rPr><vanish/></rPr>"),
        item(0, 0, "plain", '<pStyle w:val="Clause"/>'),
        paragraph("Termination", '<pStyle w:val="Sub"/>'),
        paragraph("end", '<pStyle w:val="Circle"/>'),
    ]
    assert (
        text_of("".join(body), numbering=LISTS, styles=NUMBERED) == "4. Term\n4.1 Length\nplain\n4.2 Termination\nend"
    )


@SEEDED
@given(st.lists(st.integers(0, 1), max_size=12))
def test_an_outline_counts_as_a_person_would(text_of, depths):
    expected, major, minor = [], 0, 0
    for depth in [0, *depths]:
        major, minor = (major, minor + 1) if depth else (major + 1, 0)
        expected.append(f"{major}.{minor or ''} x")
    assert text_of("".join(item(1, depth) for depth in [0, *depths]), numbering=OUTLINE).split("\n") == expected


def test_numerals(text_of, caplog):
    written = {
        "lowerRoman": (1994, "mcmxciv"), "upperLetter": (28, "BB"), "ordinal": (112, "112th"),
        "cardinalText": (40, "Forty"), "ordinalText": (22, "Twenty-second"), "chineseCountingThousand": (11, "十一"),
        "japaneseCounting": (21, "二十一"), "chineseLegalSimplified": (3, "叁"), "ideographTraditional": (2, "乙"),
        "decimalEnclosedCircleChinese": (3, "③"), "upperRoman": (10**9, "1000000000"),
    }  # fmt: skip
    assert {kind: (number, numeral(number, kind)) for kind, (number, _) in written.items()} == written
    assert text_of(item(1, 0), numbering=definition(1, level(0, "%1", "thaiLetters"))) == "1 x"
    assert "'thaiLetters' are read as digits" in caplog.text


def test_pictures_are_recognized_or_named(text_of, monkeypatch, caplog):
    pytest.importorskip("PIL")
    page = paragraph('<r><inline><extent cx="5900000" cy="8000000"/><blip r:embed="image"/></inline></r>')
    scan = {"links": [("image", "media/scan.png")], "files": {"word/media/scan.png": picture(900, 1200)}}
    monkeypatch.setattr("reader.documents.formats.read_picture", lambda *_: PagedText.of_pages(["recognized"], [1]))
    assert recognized_pages(text_of(page, **scan)) == 1
    assert text_of(page, header=paragraph("header"), **scan) == "recognized\nheader"
    assert text_of(paragraph(LONG) + page, ocr="true", **scan).endswith("recognized") and not caplog.text
    assert text_of(paragraph(LONG) + page, **scan) == LONG and "1 picture(s) are not read" in caplog.text
    small = scan | {"files": {"word/media/scan.png": picture(600, 400)}}
    assert text_of(paragraph("Receipt:") + page, **small) == "Receipt:\nrecognized"
    with pytest.raises(InputError, match=r"no text\. Leave out --ocr false"):
        text_of(page, ocr="false", **scan)

    def missing(path, options):
        raise MissingExtra(f"{path}: OCR needs Tesseract. Install it.")

    monkeypatch.setattr("reader.documents.formats.read_picture", missing)
    with pytest.raises(MissingExtra, match=r"a\.docx, picture 'scan\.png': OCR needs"):
        text_of(page, **scan)
    assert text_of(paragraph("Scan:") + page, **scan) == "Scan:" and "'scan.png' is not read" in caplog.text


@pytest.mark.parametrize(
    "document",
    ["<workbook/>", '<!DOCTYPE document [<!ENTITY a "x">]><document><t>&a;</t></document>', "<document>" * 5000],
    ids=["workbook", "entities", "deep"],
)
def test_other_xml_is_refused(document, text_of):
    with pytest.raises(InputError, match="not a Word file"):
        text_of("", files={"word/document.xml": document})


def test_damage_gives_text_or_an_input_error(text_of):
    body = item(3, 1) + "".join(paragraph(content) for content, _ in SHOWN.values())
    whole = parts_of(body, numbering=LISTS, styles=NUMBERED)
    for name, content in whole.items():
        for damaged in mutations(content.encode(), 25):
            with suppress(InputError):
                assert text_of("", files=whole | {name: damaged}).strip()
