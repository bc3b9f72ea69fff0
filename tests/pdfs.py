"""Builds small PDFs from the operators that draw their pages, and pictures of them."""

import zlib

import pypdfium2 as pdfium

FONTS = (
    "/F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >> "
    "/Mono << /Type /Font /Subtype /Type1 /BaseFont /Courier >> "
    "/Chinese << /Type /Font /Subtype /Type0 /BaseFont /STSong-Light /Encoding /UniGB-UCS2-H /DescendantFonts [<< "
    "/Type /Font /Subtype /CIDFontType0 /BaseFont /STSong-Light "
    "/CIDSystemInfo << /Registry (Adobe) /Ordering (GB1) /Supplement 2 >> >>] >> "
    "/Unmapped << /Type /Font /Subtype /Type0 /BaseFont /AAAAAA+Sans /Encoding /Identity-H /DescendantFonts [<< "
    "/Type /Font /Subtype /CIDFontType2 /BaseFont /AAAAAA+Sans /CIDToGIDMap /Identity /DW 550 "
    "/CIDSystemInfo << /Registry (Adobe) /Ordering (Identity) /Supplement 0 >> >>] >>"
)
FULL_PAGE_PICTURE = "q 612 0 0 792 0 0 cm /Picture Do Q "


def shown(*lines, x=72, y=720, font="F", size=11, direction="1 0 0 1"):
    """The operators that show lines of text."""

    def codes(line):
        if font == "Unmapped":  # the glyphs' numbers in most TrueType fonts
            return "".join(f"{ord(letter) - 29:04x}" for letter in line)
        return line.encode("utf-16-be" if font == "Chinese" else "cp1252").hex()

    operators = " ".join(f"<{codes(line)}> Tj T*" for line in lines)
    return f"BT /{font} {size} Tf {size + 3} TL {direction} {x} {y} Tm {operators} ET "


def build_pdf(*pages, page_keys="", catalog_keys="", annotations=(), picture=None, claimed_size=None):
    """`annotations` go on every page, and are objects 5, 6 and so on. /Group draws /Picture, which is in grey."""

    def stream(keys, content):
        return f"<< {keys} /Length {len(content)} >>\nstream\n{content}\nendstream"

    width, height = claimed_size or (picture.size if picture else (1, 1))
    pixels = zlib.compress(picture.tobytes() if picture else b"\xff").decode("latin-1")
    image = f"/Subtype /Image /Width {width} /Height {height} /ColorSpace /DeviceGray /BitsPerComponent 8"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog_keys} >>",
        "",
        stream(f"{image} /Filter /FlateDecode", pixels),
        stream("/Subtype /Form /BBox [0 0 1 1] /Resources << /XObject << /Picture 3 0 R >> >>", "/Picture Do"),
        *(f"<< /Type /Annot {keys} >>" for keys in annotations),
    ]
    listed, kids = " ".join(f"{5 + index} 0 R" for index in range(len(annotations))), []
    for operators in pages:
        objects.append(stream("", operators))
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /Contents {len(objects)} 0 R /Annots [{listed}] {page_keys} "
            f"/Resources << /Font << {FONTS} >> /XObject << /Picture 3 0 R /Group 4 0 R >> >> >>"
        )
        kids.append(f"{len(objects)} 0 R")
    objects[1] = f"<< /Type /Pages /MediaBox [0 0 612 792] /Count {len(kids)} /Kids [{' '.join(kids)}] >>"
    body, index = "%PDF-1.7\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF"
    return (body + index + trailer).encode("latin-1")


def scanned(operators, box=(0, 0, 612, 792)):
    """A grey picture of that part of the page, at 200 dots an inch."""
    document = pdfium.PdfDocument(build_pdf(operators, page_keys=f"/CropBox [{' '.join(map(str, box))}]"))
    return document[0].render(200 / 72, grayscale=True).to_pil().convert("L")
