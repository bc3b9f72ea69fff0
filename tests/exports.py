"""Writes data as other programs do, and reads it as a task does."""

import csv
import io
import json

from helpers import FIXTURES
from hypothesis import settings

from ernie.tasks import TASKS
from reader import ReadOptions

FAULTS = FIXTURES / "faults"
SEEDED = settings(max_examples=20, derandomize=True, database=None, deadline=None)


def read(task, path, labelled=True, **options):
    return list(TASKS[task].read(str(path), ReadOptions(**options), labelled))


def labels(task, path, **options):
    return [example.label for example in read(task, path, **options)]


def saved(folder, content, name="data.txt"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def annotation(control, values, **more):
    return {"result": [{"from_name": control, "to_name": "text", "value": value} for value in values], **more}


def label_studio(form, control, rows):
    """`rows` holds texts and their results' values. The flat forms give a single choice without its object."""
    if form == "JSON":
        tasks = [
            {"id": n, "data": {"text": t}, "annotations": [annotation(control, v)]} for n, (t, v) in enumerate(rows)
        ]
        return json.dumps(tasks)
    flat = []
    for number, (text, values) in enumerate(rows):
        row = {"text": text, "id": number, "annotator": 1, "annotation_id": number + 1, "lead_time": 2.5}
        choices = values[0].get("choices") if values else None
        cell = values if choices is None else values[0] if len(choices) > 1 else choices[0]
        flat.append(row | ({control: cell} if values else {}))
    if form == "JSON_MIN":
        return json.dumps(flat, indent=2)
    names = sorted({name for row in flat for name in row})
    cells = ([row.get(name, "") for name in names] for row in flat)
    cells = ([json.dumps(cell) if isinstance(cell, list | dict) else cell for cell in row] for row in cells)
    return as_csv([names, *cells], delimiter="\t" if form == "TSV" else ",", quoting=csv.QUOTE_NONNUMERIC)


def pdf(pages, encrypted=False):
    """Each page is its lines, or None for a picture."""
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", "", "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>"]
    for lines in pages:
        shown = " ".join(f"<{line.encode().hex()}> Tj T*" for line in lines or ())
        picture = "99 0 0 99 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
        stream = picture if lines is None else f"BT /F 9 Tf 12 TL 20 770 Td {shown} ET"
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects)} 0 R "
            "/Resources << /Font << /F 3 0 R >> >> >>"
        )
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
    objects[1] = f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] >>"
    body, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >>" * encrypted
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {lock} >>"
    return f"{body}{index}{trailer}\nstartxref\n{len(body)}\n%%EOF".encode()
