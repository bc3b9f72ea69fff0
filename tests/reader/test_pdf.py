"""The text layer of PDFs: forms, reading order, hyphens, and which pages are scans. None of these runs Tesseract."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from exports import saved

pytest.importorskip("pypdfium2")

from pdfs import FULL_PAGE_PICTURE, build_pdf, shown

from reader import PagedText
from reader.documents import pdf
from reader.documents.formats import document_text
from reader.documents.hyphens import rejoin_words
from reader.documents.options import DocumentOptions
from tokenization import InputError

LEFT = ["The tenant shall pay the rent", "on the first day of each month", "to the account named below."]
RIGHT = ["Repairs to the roof and walls", "remain the duty of the owner", "for the whole of the term."]
THIRD = ["Either of them may end it", "by a letter that is sent at", "least one month before."]
STAMP = shown("Scanned with PocketScan", x=380, y=16)


@pytest.fixture
def read(tmp_path):
    def read(*pages, **keys):
        return document_text(saved(tmp_path, build_pdf(*pages, **keys), "a.pdf"), DocumentOptions(ocr="false"))

    return read


def field(keys, x=200, y=716, width=300, height=16):
    return f"/Subtype /Widget /Rect [{x} {y} {x + width} {y + height}] {keys}"


def by_rows(*columns, step=170, drop=0, y=720, **style):
    """Each column is `drop` points lower than the one before."""
    return "".join(
        shown(line, x=72 + step * column, y=y - 14 * row - drop * column, **style)
        for row, lines in enumerate(zip(*columns, strict=True))
        for column, line in enumerate(lines)
    )


@pytest.mark.parametrize("listed", ["/AcroForm << /Fields [5 0 R 6 0 R] >>", ""])
def test_a_filled_form_has_its_values_after_their_prompts(listed, read):
    fields = [field("/FT /Tx /T (b) /V <feff90006b3e>", y=688), field("/FT /Tx /T (a) /V (The boiler\\rleaked)")]
    text = read(shown("What happened:", "", "What you want:", "Thank you."), annotations=fields, catalog_keys=listed)
    assert text == "What happened: The boiler\nleaked\nWhat you want: 退款\nThank you."


def test_boxes_choices_and_added_text_are_read_but_not_secrets_or_buttons(read):
    states = "/FT /Btn /AP << /N << /Yes 4 0 R /Off 4 0 R >> >>"
    fields = [
        field(f"{states} /T (a) /V /Yes /AS /Yes", x=58, width=10),
        field(f"{states} /T (b) /V /Off /AS /Off", x=58, y=688, width=10),
        field("/FT /Ch /Ff 131072 /T (c) /V (fr) /Opt [[(de) (Germany)] [(fr) (France)]]", y=660),
        "/Subtype /FreeText /Contents (Ann Lee) /Rect [200 632 300 648]",
        field("/FT /Tx /T (d) /V (hidden) /F 2"),
        field("/FT /Tx /T (e) /V (password) /Ff 8192"),
        field("/FT /Btn /T (f) /V (Print) /Ff 65536"),
    ]
    text = read(shown("Owner", "", "Tenant", "", "Country:", "", "Name:"), annotations=fields)
    assert text == "☒ Owner\n☐ Tenant\nCountry: France\nName: Ann Lee"


@pytest.mark.parametrize("y", [716, 700], ids=["beside", "below"])
def test_values_that_share_a_line_follow_their_own_prompts(y, read):
    shift = 60 * (y == 716)
    fields = [field(f"/FT /Tx /T ({v}) /V ({v})", x + shift, y, 100) for v, x in (("Ann", 72), ("Lee", 242))]
    assert read(by_rows(["First name"], ["Last name"]), annotations=fields) == "First name Ann Last name Lee"


@pytest.mark.parametrize("dynamic", ["/NeedsRendering true", ""])
def test_an_xfa_form_is_refused_unless_it_has_real_pages(dynamic, read):
    form = "/AcroForm << /Fields [] /XFA 4 0 R >>"
    with pytest.raises(InputError, match=r"a\.pdf: this is an XFA form.*print it"):
        read(shown("Please wait...", "Your viewer cannot show this form."), catalog_keys=f"{dynamic} {form}")
    assert read(shown("Name:"), annotations=[field("/FT /Tx /T (a) /V (Ann)")], catalog_keys=form) == "Name: Ann"


@pytest.mark.parametrize(
    "page",
    [
        FULL_PAGE_PICTURE,
        FULL_PAGE_PICTURE + STAMP,
        FULL_PAGE_PICTURE.replace("Picture", "Group") + STAMP,
        "".join(f"q 612 0 0 72 0 {72 * strip} cm /Picture Do Q " for strip in range(11)) + STAMP,
        "9 9 m " + "20 30 l 40 10 l " * 60 + "f",
        shown(*LEFT, font="Unmapped"),
        shown("!\"#$%&'%&($)\"'**$+',$(\"#$-#&(", '.&$("#$/0-)($1\',$.;$#\'<"$>.&("?@'),
    ],
    ids=["plain", "stamped", "grouped", "strips", "outlines", "no Unicode map", "letters numbered by first use"],
)
def test_without_ocr_a_scan_is_never_passed_over(page, read, caplog):
    text = read(page, "", shown(*RIGHT))
    assert text.replace("Scanned with PocketScan", "") == "\n\n" + "\n".join(RIGHT) and text.ocr_pages == []
    assert "on page 1 were not read. Leave out --ocr false" in caplog.text
    if STAMP not in page:
        with pytest.raises(InputError, match="probably a scan"):
            read(page)


@pytest.mark.parametrize(
    "page",
    [
        "q 90 0 0 40 72 740 cm /Picture Do Q " + shown("Invoice"),
        FULL_PAGE_PICTURE + shown(*LEFT * 15),
        FULL_PAGE_PICTURE + "3 Tr " + shown(*LEFT),
        shown(*["$ (1,234.50) 5% * + 12 & <3"] * 3),
    ],
    ids=["logo", "background", "earlier OCR", "figures"],
)
def test_text_is_not_taken_for_a_scan(page, read, caplog):
    assert read(page) and not caplog.text


def test_a_line_in_an_unreadable_font_is_warned_of(read, caplog):
    read(shown(*LEFT * 3) + shown(RIGHT[0], y=100, font="Unmapped"))
    assert "some characters on page 1" in caplog.text


@pytest.mark.parametrize(("angle", "direction"), [(90, "0 1 -1 0"), (180, "-1 0 0 -1"), (270, "0 -1 1 0")])
def test_a_turned_page_is_read_as_an_upright_one(angle, direction, read):
    keys = f"/Rotate {angle}"
    assert read(shown(*LEFT, x=300, y=400, direction=direction), page_keys=keys) == "\n".join(LEFT)
    columns = f"{direction} 300 400 cm 1 0 0 1 -230 -700 cm {by_rows(LEFT, RIGHT)}"
    assert read(columns, page_keys=keys) == "\n".join(LEFT + RIGHT)


def test_text_outside_the_page_is_left_out(read):
    assert read(by_rows(LEFT, RIGHT, step=300), page_keys="/CropBox [0 0 306 792]") == "\n".join(LEFT)


def test_hyphenated_words_are_rejoined(read):
    lines = "Notice of termi-", "nation ends the lia-", "bility of a third-", "party or third-party carrier."
    assert read(shown(*lines[:2], "bility.")) == "Notice of termination ends the liability."
    assert read(shown(*lines)).endswith("termination ends the liability of a third-party or third-party carrier.")


@pytest.mark.parametrize(
    ("broken", "whole"),
    [
        ("TERMI-\nNATION", "TERMINATION"),
        ("a third-\nparty claim", "a third-party claim"),
        ("co-\noperate and cooperate", "cooperate and cooperate"),
        ("co-\noperate and co-operate", "co-operate and co-operate"),
        ("state-of-the-\nart", "state-of-the-art"),
        ("Anglo-\nAmerican", "Anglo-American"),
        ("pre-\nand post-closing", "pre- and post-closing"),
        ("Kün\xad\ndi\xadgung", "Kündigung"),
        ("10-\n20 -\nnext 合同-\n附件", "10-\n20 -\nnext 合同-\n附件"),
    ],
)
def test_which_hyphens_stay(broken, whole):
    assert rejoin_words([broken]) == [whole]


@pytest.mark.parametrize("drop", [0, 7], ids=["level", "staggered"])
@pytest.mark.parametrize("columns", [(LEFT, RIGHT), (LEFT, RIGHT, THIRD)], ids=["two", "three"])
def test_columns_are_read_one_after_the_other(columns, drop, read):
    title, foot = "A title that is long enough to cross from one column into the next and on into the third", "Page 1"
    text = read(shown(title, y=740) + by_rows(*columns, drop=drop) + shown(foot, y=40))
    assert text.splitlines() == [title, *(line for column in columns for line in column), foot]


def test_chinese_columns(read):
    left = ["承租人应当在每月第一日，向出", "租人指定的账户支付租金，不得", "以任何理由拖延或者拒绝支付。"]
    right = ["房屋的屋顶和墙壁，在整个租赁", "期间均由出租人负责维修，费用", "也全部由出租人自行承担到底。"]
    assert read(by_rows(left, right, font="Chinese")).splitlines() == left + right


@pytest.mark.parametrize(
    "columns",
    [
        (["Blue widgets", "Red widgets", "Delivery"], ["12.00", "7.50", "3.00"]),
        (["the first payment", "the second payment", "the last payment"], ["due 1 May 2020"] * 3),
        (["Signed for Acme Limited", "Name: Ann Lee of Acme", "Title: Head of Sales"],) * 2,
        (["Rent", "Repairs", "Notice"], RIGHT),
    ],
)
def test_a_table_keeps_its_rows(columns, read):
    assert read(by_rows(*columns)).splitlines() == [" ".join(row) for row in zip(*columns, strict=True)]


def test_cells_of_prose_and_justified_typewriting_keep_their_order(read):
    cells = shown(*LEFT) + shown(*RIGHT, x=242) + shown(*THIRD, y=678) + shown(*LEFT, x=242, y=678)
    assert read(cells).split() == " ".join(LEFT + RIGHT + THIRD + LEFT).split()
    typed = [f"{left.ljust(30, 's')}  {right}" for left, right in zip(LEFT, RIGHT, strict=True)]
    assert read(shown(*typed, font="Mono")).split() == " ".join(typed).split()


def test_too_many_pages_are_refused(read, monkeypatch):
    monkeypatch.setattr(pdf, "MAX_PAGES", 2)
    with pytest.raises(InputError, match="has 3 pages, and the limit is 2"):
        read("", "", "")


def test_threads_can_read_at_once(tmp_path):
    path = saved(tmp_path, build_pdf(*[by_rows(LEFT, RIGHT)] * 5), "a.pdf")
    with ThreadPoolExecutor(8) as pool:
        texts = set(pool.map(lambda _: document_text(path, DocumentOptions()), range(24)))
    assert texts == {"\n".join((LEFT + RIGHT) * 5)}


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, lambda text: pickle.loads(pickle.dumps(text))])
def test_a_copy_knows_its_pages(copied):
    text = copied(PagedText.of_pages(["a", "", "b"], ocr_pages=[3]))
    assert (text, text.pages, text.ocr_pages, text.page_of(3)) == ("a\n\nb", 3, [3], 3)
