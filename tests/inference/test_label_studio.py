"""The ML backend protocol, with requests shaped as Label Studio 1.23 sends them."""

import logging
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from agreements import agreements
from toys import topics, write_lines

import ernie
from tokenization.errors import InputError

pytest.importorskip("fastapi")

from fastapi.testclient import TestClient

from ernie.inference.serving.app import build_app
from ernie.inference.serving.identity import identity_of
from ernie.inference.serving.label_studio.config import read_config
from ernie.inference.serving.label_studio.results import FORMS
from ernie.inference.serving.label_studio.task_data import TaskReader
from ernie.inference.serving.options import ServerOptions

SECRET = "s3cret"
PATHS = {"c0": "Billing > Refund", "c1": "Billing > Invoice", "c2": "Delivery"}
TREE = """<Choice value="Billing" alias="b"><Choice value="Refund"/><Choice value="Invoice"/></Choice>
<Choice value="Delivery"/>"""


def view(controls, text='<Text name="doc" value="$body"/>'):
    return f"<View>{controls}{text}</View>"


def control(*values, tag="Choices", name="topic", more=""):
    inner = "Label" if tag == "Labels" else "Choice"
    options = "".join(value if "<" in value else f'<{inner} value="{value}"/>' for value in values)
    return f'<{tag} name="{name}" toName="doc" {more}>{options}</{tag}>'


TAXONOMY = view(control(TREE, tag="Taxonomy"))


def setup(client, config):
    body = {"project": "1.1798542000", "schema": config, "hostname": "http://localhost:8080", "access_token": SECRET}
    return client.post("/label-studio/setup", json=body | {"extra_params": None})


def predict(client, config, data):
    tasks = [
        {"id": number, "data": own, "annotations": [], "predictions": [], "meta": {}, "project": 1}
        for number, own in enumerate(data, 7)
    ]
    body = {"tasks": tasks, "project": "1.1798542000", "label_config": config}
    return client.post("/label-studio/predict", json=body | {"params": {"login": "a", "password": SECRET}})


def fitted(folder, rows, **flags):
    def offline(*_):
        raise InputError("Nothing can be downloaded.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ernie.automl.encoders.fetch_encoder", offline)
        ernie.auto(train_set=write_lines(folder / "train.jsonl", rows), checkpoints=folder / "run", **flags)
    return folder / "run" / "best"


def client_of(model, **limits):
    options = ServerOptions(**{"label_studio": True} | limits)
    return TestClient(build_app(ernie.load(model), ThreadPoolExecutor(1), options, identity=identity_of(str(model))))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rows = [row | {"label": PATHS[row["label"]]} for row in topics(120, signal=0.5)]
    return fitted(tmp_path_factory.mktemp("paths"), rows, hierarchy_separator=" > ")


@pytest.fixture(scope="module")
def texts():
    return [row["text"] for row in topics(3, seed=1, signal=0.5)]


def held(prediction):
    return {one["from_name"]: one["value"][one["type"]] for one in prediction["result"]}


def test_it_connects_and_answers_as_predict_does_without_setup(model, texts):
    client = client_of(model)
    data = [{"body": text, "text": "not shown"} for text in [*texts, "全然不同的文字 ☃"]]
    *results, strange = predict(client, TAXONOMY, data).json()["results"]
    version = setup(client, TAXONOMY).json()["model_version"]
    assert version.endswith(client.get("/health").json()["model"]["fingerprint"])
    assert client.get("/label-studio/health").json() == {"status": "UP"}
    assert client.get("/label-studio/versions").json() == {"versions": [version]}
    paths = [["b", "Refund"], ["b", "Invoice"], ["Delivery"]]
    for found, answer, path in zip(results, ernie.load(model).predict(texts), paths, strict=True):
        result = {"from_name": "topic", "to_name": "doc", "type": "taxonomy", "value": {"taxonomy": [path]}}
        score = pytest.approx(max(answer["probabilities"].values()) * answer["in_scope"])
        assert found == {"model_version": version, "score": score, "result": [{"id": "ernie0"} | result]}
    assert strange["score"] == 0 < max(one["score"] for one in results) and strange["result"]
    metrics = client.get("/metrics").text
    assert "ernie_documents_total 4.0" in metrics and 'ernie_requests_total{status="200"} 2.0' in metrics


REVEALED = 'visibleWhen="choice-selected" whenTagName="topic" whenChoiceValue="Billing"'


@pytest.mark.parametrize(
    ("controls", "expected"),
    [
        (control("billing/refund", "Billing &gt; Invoice", "DELIVERY"),
         ["billing/refund", "Billing > Invoice", "DELIVERY"]),
        (control("Refund", "Invoice", "Delivery"), ["Refund", "Invoice", "Delivery"]),
        (control("Billing", "Delivery", "Invoice"), ["Billing", "Billing", "Delivery"]),
        (control("Refund", '<Choice value="Post" predicted_values="x, Delivery"/>'), ["Refund", None, "Post"]),
        (control("Yes", "No", name="spam") + control("Delivery"), [None, None, "Delivery"]),
        (control(TREE, more='allowNested="true"'), [["b", "Refund"], ["b", "Invoice"], ["Delivery"]]),
        (control(TREE.replace("Invoice", "Tax"), tag="Taxonomy"), [["b", "Refund"], ["b"], ["Delivery"]]),
        (control(TREE.replace("Invoice", "Tax"), tag="Taxonomy", more='leafsOnly="true"'),
         [["b", "Refund"], None, ["Delivery"]]),
    ],
)  # fmt: skip
def test_each_project_gets_its_own_spelling_and_nothing_that_it_lacks(model, texts, controls, expected):
    results = predict(client_of(model), view(controls), [{"body": text} for text in texts]).json()["results"]
    assert list(map(held, results)) == [{"topic": [one]} if one else {} for one in expected]
    assert all(found["score"] == 0 for found, one in zip(results, expected, strict=True) if not one)


def test_a_hierarchy_fills_choices_that_reveal_each_other(model, texts):
    controls = f"{control('Billing', 'Delivery')}<View {REVEALED}>{control('Refund', 'Invoice', name='kind')}</View>"
    results = predict(client_of(model), view(controls), [{"body": text} for text in texts[1:]]).json()["results"]
    assert list(map(held, results)) == [{"topic": ["Billing"], "kind": ["Invoice"]}, {"topic": ["Delivery"]}]
    answer, expected = {"label": "refund", "probabilities": {"refund": 1}}, {"topic": ["Billing"], "kind": ["Refund"]}
    assert filled("classification", controls, answer, labels=["refund", "invoice"]) == (expected, 1)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("<View>", "not valid XML"),
        ('<!DOCTYPE View [<!ENTITY a "Delivery">]>' + view(control("&a;")), "DOCTYPE"),
        ("<View>" * 5000 + "</View>" * 5000, "nested"),
        (view(control("Cats", "Dogs")), "'Billing > Refund'"),
        (view(control("Delivery", more='perRegion="true"')), "no <Choices>"),
        (view(control("Delivery"), '<Image name="doc" value="$image"/>'), "for a <Text>"),
        (view(control("Delivery"), '<Text name="doc" value="$body" valueType="url"/>'), "nothing is fetched"),
        (view(control("Delivery") + control("Delivery", name="other")), "alike"),
        (None, "valid string"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_config_that_it_cannot_fill_is_refused_and_the_log_says_why(model, config, cause, caplog):
    client = client_of(model)
    for response in (setup(client, config), predict(client, config, [{"body": "w5"}])):
        assert response.status_code == 422 and cause in response.json()["detail"]
    assert caplog.text.count(cause) == 2 and SECRET not in caplog.text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"body": f"https://example.invalid/a.txt?token={SECRET}"}, "nothing is fetched"),
        ({"body": f"/data/upload/1/{SECRET} a.txt"}, "nothing is fetched"),
        ({"body": f"s3://{SECRET}/a.txt"}, "nothing is fetched"),
        ({"body": [SECRET]}, "a list"),
        ({"body": None}, "empty"),
        ({"text": SECRET}, "lacks 'body'"),
    ],
)
def test_a_bad_task_gets_no_prediction_and_the_others_do(model, data, cause, caplog):
    caplog.set_level(logging.DEBUG)
    client = client_of(model)
    reply = predict(client, TAXONOMY, [data, {"body": "https://example.invalid is down w5"}]).json()
    assert reply["results"][0] == [] and reply["results"][1]["result"]
    assert reply["errors"][0].startswith("Task 7: ") and cause in reply["errors"][0]
    assert predict(client, TAXONOMY, [data]).status_code == 422
    assert caplog.text.count(cause) == 2 and SECRET not in caplog.text


def test_the_flag_the_limits_and_the_webhook(model):
    assert client_of(model, label_studio=False).get("/label-studio/health").status_code == 404
    client = client_of(model, max_texts=2, max_body_bytes=2000)
    assert [predict(client, TAXONOMY, [{"body": "w5"}] * n).status_code for n in (0, 2, 3)] == [200, 200, 413]
    assert predict(client, TAXONOMY, [{"body": "w5 " * 1000}]).status_code == 413
    events = [{"action": action, "project": {"id": 1}} for action in ("ANNOTATION_CREATED", "START_TRAINING")]
    assert [client.post("/label-studio/webhook", json=one).status_code for one in events] == [200, 501]
    other = SimpleNamespace(spec=SimpleNamespace(task=SimpleNamespace(name="span_qa")))
    other.task = other.spec.task
    with pytest.raises(InputError, match="--label_studio: a span_qa model"):
        build_app(other, None, ServerOptions(label_studio=True))


def test_joined_and_further_columns_come_from_the_data(tmp_path, caplog):
    rows = [
        {"title": "w9", "body": row["text"], "price": 100 * (n % 2) + n / 9, "label": "ab"[n % 2]}
        for n, row in enumerate(topics(60, signal=0))
    ]
    client = client_of(fitted(tmp_path, rows, text_column="title,body", feature_columns="price", out_of_scope_rate=0))
    data = [*rows[:2], rows[0] | {"price": SECRET}, {"title": "w9", "body": "w5"}]
    reply = predict(client, view(control("a", "b")), data).json()
    answers = client.post("/predict", json={"rows": rows[:2]}).json()["predictions"]
    assert [(held(one), one["score"]) for one in reply["results"][:2]] == [
        ({"topic": [label]}, pytest.approx(one["probabilities"][label]))
        for label, one in zip("ab", answers, strict=True)
    ]
    assert ["'price'" in error for error in reply["errors"]] == [True, True] and SECRET not in caplog.text


def test_fields_are_spans_in_the_shown_text_and_choices(tmp_path):
    client = client_of(fitted(tmp_path, agreements(60), task="fields", label_column="fee,signed,risk"))
    controls = control('<Label value="Fee" alias="f"/>', tag="Labels") + control("High", "Low", name="Risk")
    config, row = view(controls, '<Text name="doc" value="📦 $mail.subject: $mail.parts[0]"/>'), agreements(1, 5)[0]
    [found] = predict(client, config, [{"mail": {"subject": "你好\r\n", "parts": [row["text"]]}}]).json()["results"]
    span, shown = found["result"][0], f"📦 你好\r\n: {row['text']}"
    assert held(found) == {"topic": ["f"], "Risk": [row["risk"].title()]}
    assert shown[span["value"]["start"] : span["value"]["end"]] == span["value"]["text"]
    assert f"{int(row['fee']):,}" in span["value"]["text"] and 0 < found["score"] <= span["score"]


def filled(task, controls, answer, label_column="", **attributes):
    form = FORMS[task](read_config(view(controls)), SimpleNamespace(**attributes), label_column)
    results, score = form.fill(answer)
    return held({"result": results}), score


def test_several_labels_score_as_their_least_sure_decision():
    answer = {"labels": ["a", "c"], "probabilities": {"a": 0.9, "b": 0.25, "c": 0.5}}
    controls = control("A", "B", more='choice="multiple"')
    assert filled("multi_label", controls, answer, labels=list("abc")) == ({"topic": ["A"]}, 0.75)
    with pytest.raises(InputError, match='choice="multiple"'):
        filled("multi_label", control("A", "B"), answer, labels=list("abc"))


@pytest.mark.parametrize(
    ("label", "controls", "expected"),
    [
        ("-1", control("1", "0"), {}),
        ("A", control("a", "0"), {}),  # the model has a label of that very spelling too
        ("1", control("0", '<Choice value="1" alias="x"/>', '<Choice value="One" alias="1"/>'), {"topic": ["1"]}),
        ("1", '<Rating name="stars" toName="doc"/>', {"stars": 1}),
        ("0", control("0", name="other") + control("0", name="Mood"), {"Mood": ["0"]}),
    ],
)
def test_labels_that_look_alike_are_kept_apart(label, controls, expected):
    answer = {"label": label, "probabilities": {label: 1.0}}
    assert filled("classification", controls, answer, "mood", labels=["-1", "0", "1", "a", "A"])[0] == expected


def test_numbers_keep_to_their_control_and_entities_to_their_labels():
    assert filled("regression", '<Number name="n" toName="doc" max="9"/>', {"value": 9.5}) == ({"n": 9}, None)
    assert filled("regression", '<Rating name="n" toName="doc"/>', {"value": 3.6}) == ({"n": 4}, None)
    found = [{"start": 0, "end": 1, "text": "a", "label": name, "probability": 0.5} for name in ("PER", "LOC", "X")]
    controls = control("Per", tag="Labels", name="who") + control("loc", tag="Labels", name="where")
    expected = {"who": ["Per"], "where": ["loc"]}
    assert filled("token_labelling", controls, {"entities": found}, tags=["O", "B-PER", "B-LOC", "B-X"]) == (
        expected,
        0.5,
    )


def test_a_pair_is_read_in_the_order_of_its_usual_names():
    config = read_config(view('<Text name="b" value="$hypothesis"/>', '<Text name="a" value="$premise"/>'))
    predictor = SimpleNamespace(task=SimpleNamespace(pairs=True), feature_columns=[], column_types=[], columns={})
    assert TaskReader(predictor, config, config.texts[0]).document({"hypothesis": "h", "premise": "p"}) == ["p", "h"]
