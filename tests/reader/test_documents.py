"""PDFs, Word files and text files, alone and in folders."""

import io
import pickle
import sys
import zipfile

import pytest
from exports import SEEDED, pdf, read, saved
from helpers import SHARED, needs_shared
from hypothesis import given
from hypothesis import strategies as st

import ernie
from reader import PagedText

docx = pytest.importorskip("docx")
pytest.importorskip("pypdfium2")

LINES = st.lists(
    st.lists(st.sampled_from(["term", "(a)", "5%", "Fee,"]), min_size=1, max_size=5).map(" ".join), max_size=3
)
NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def word(*paragraphs, change=lambda document: None):
    document, file = docx.Document(), io.BytesIO()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    change(document)
    document.save(file)
    return file.getvalue()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("documents")


@SEEDED
@given(st.lists(LINES, min_size=1, max_size=4).filter(any))
def test_every_word_of_a_pdf_is_found_on_its_page(folder, pages):
    [example] = read("classification", saved(folder, pdf(pages), "a.pdf"), labelled=False)
    text, found = pickle.loads(pickle.dumps(example.text)), [""] * len(pages)
    for offset, character in enumerate(text):
        found[text.page_of(offset) - 1] += character
    assert [page.split() for page in found] == [" ".join(lines).split() for lines in pages]
    assert (example.id, example.place) == ("a.pdf", str(folder / "a.pdf"))


@SEEDED
@given(st.lists(st.text("a 文<&\t\n😀", max_size=6).map("<{}>".format), min_size=1, max_size=4))
def test_paragraphs_come_back(folder, paragraphs):
    [example] = read("classification", saved(folder, word(*paragraphs), "a.docx"), labelled=False)
    assert example.text == "\n".join(paragraphs)


def test_a_word_files_tables_changes_controls_and_footer(tmp_path):
    def change(document):
        document.add_table(1, 2).cell(0, 0).merge(document.tables[0].cell(0, 1)).text = "cell"
        last = document.add_paragraph("last")
        last.paragraph_format.tab_stops.add_tab_stop(100)
        for tag, text in (("ins", "t> new</w:t"), ("del", "delText> old</w:delText"), ("sdt", "t> filled</w:t")):
            last._p.append(docx.oxml.parse_xml(f"<w:{tag} {NAMESPACE}><w:r><w:{text}></w:r></w:{tag}>"))
        document.sections[0].footer.paragraphs[0].text = "footer"

    [example] = read("classification", saved(tmp_path, word("first", change=change), "a.docx"), labelled=False)
    assert example.text == "first\ncell\nlast new filled\nfooter"


def test_class_folders_of_every_format_and_flat_ones_for_every_task(tmp_path):
    files = {
        "a/1.PDF": pdf([["one"]]),
        "b/2.docx": word("two"),
        "a/3.md": "three",
        "b/4.txt": "four",
        "b/~$2.docx": "x",
    }
    for name, content in files.items():
        saved(tmp_path, content, name)
    assert [(one.id, one.text, one.label) for one in read("classification", tmp_path)] == [
        ("a/1.PDF", "one", "a"),
        ("b/2.docx", "two", "b"),
        ("a/3.md", "three", "a"),
        ("b/4.txt", "four", "b"),
    ]
    for task in ("multi_label", "regression", "token_labelling", "intent_slot", "pretraining"):
        for path in (tmp_path / "a", tmp_path / "a/1.PDF"):
            first = read(task, path, labelled=False)[0]
            assert (first.id, first.text) == ("1.PDF", "one") and isinstance(first.text, PagedText)
    with pytest.raises(ernie.InputError, match=r"no labels\. Give a folder with a subfolder per class"):
        read("classification", tmp_path / "a")


def test_a_text_file_is_one_document_unless_it_is_a_table(tmp_path):
    prose = "# Terms\n\nAbstract\n\nThe fee, as agreed, is due.\n"
    assert [one[:2] for one in read("classification", saved(tmp_path, prose, "a.md"), False)] == [("a.md", prose)]
    assert [one.text for one in read("classification", saved(tmp_path, "text\na\nb\n"), False)] == ["a", "b"]
    with pytest.raises(ernie.InputError, match="--header false"):
        read("classification", saved(tmp_path, "good\t1\nbad\t0\n"), False)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("blank.pdf", lambda: pdf([[]]), "is blank"),
        ("locked.pdf", lambda: pdf([["x"]], encrypted=True), "encrypted"),
        ("cut.pdf", lambda: pdf([["x"]])[:60], "damaged"),
        ("empty.pdf", bytes, "damaged"),
        ("blank.docx", word, "no text"),
        ("locked.docx", lambda: b"\xd0\xcf\x11\xe0 and more", "encrypted"),
        ("cut.docx", lambda: word("x")[:-99], "damaged"),
        ("zeros.txt", lambda: bytes(99), "not a text file"),
        ("empty.txt", bytes, "empty"),
    ],
)
def test_a_file_without_text_is_named_and_can_be_skipped(name, content, cause, tmp_path, caplog):
    path = saved(tmp_path, content(), name)
    saved(tmp_path, "fine", "z.txt")
    for source in (tmp_path, path):
        with pytest.raises(ernie.InputError, match=f"{name}: .*({cause})"):
            read("classification", source, labelled=False)
    assert [one.id for one in read("classification", tmp_path, False, skip_bad_rows=True)] == ["z.txt"]
    assert f"file {path}: " in caplog.text


@pytest.mark.parametrize(("module", "name"), [("pypdfium2", "a.pdf"), ("lxml", "a.docx")])
def test_a_missing_parser_is_no_bad_row(module, name, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ernie.InputError, match=r"pip install .*\[documents\]"):
        read("classification", saved(tmp_path, "x", name).parent, False, skip_bad_rows=True)


@pytest.mark.parametrize("name", ["a.xlsx", "a.docx"])
def test_a_zip_is_refused_by_its_unpacked_size(name, tmp_path):
    pytest.importorskip("openpyxl")
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("part.xml", "x")
        archive.filelist[0].file_size = 10**9  # only the directory says so, and nothing else may be read
    with pytest.raises(ernie.InputError, match=f"{name}: it unpacks to 1,000 MB"):
        read("classification", tmp_path / name, labelled=False)


@needs_shared
def test_real_contracts():
    examples = read("classification", SHARED / "data/cuad_pdfs")
    assert [one.label for one in examples] == ["Distributor", "Sponsorship"] * 4
    assert all("agreement" in one.text.lower() for one in examples)
    assert max(one.text.page_of(len(one.text) - 1) for one in examples) > 1
