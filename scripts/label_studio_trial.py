"""Connects our server to the real Label Studio, and trains again on its exports. test_label_studio.sh runs this.

It runs in Label Studio's environment, and reaches ernie only through its command line. The tickets are generated.
"""

import argparse
import json
import os
import random
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx

Row = dict[str, Any]

START_SECONDS = 600  # Label Studio first builds its database
TRAINING_ROWS, TASKS, MIN_RIGHT = 120, 60, 0.9
USER = "trial@example.invalid"
SETTINGS = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    # Without these two, it takes no backend on this machine. The trial's instance has one user, and is thrown away.
    "ML_BLOCK_LOCAL_IP": "false",
    "SSRF_PROTECTION_ENABLED": "false",
}
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
TOPICS = {
    "Billing > Refund": ["Please refund my money.", "I want the payment returned."],
    "Billing > Invoice": ["The invoice has a wrong address.", "Send me a copy of the invoice."],
    "Delivery > Late": ["The parcel is a week late.", "I am still waiting for the courier."],
    "Delivery > Damaged": ["The box arrived crushed.", "The glass inside was broken."],
}
TAGS = {"urgent": "Answer today, it is urgent.", "angry": "This is a disgrace."}
SYLLABLES = ["ka", "lo", "mi", "ner", "sto", "vax", "bre", "dun", "qui", "zor"]
TREE = """<Choice value="Billing"><Choice value="Refund"/><Choice value="Invoice"/></Choice>
<Choice value="Delivery"><Choice value="Late"/><Choice value="Damaged"/></Choice>"""
SPANS = '<Labels name="marks" toName="ticket"><Label value="Customer"/><Label value="Amount"/></Labels>'


def ticket(generator: random.Random) -> Row:
    """Emoji and CR LF come before its values, so offsets that are counted in another way miss them."""
    topic, tags = generator.choice(list(TOPICS)), [tag for tag in TAGS if generator.random() < 0.5]
    customer = " ".join("".join(generator.sample(SYLLABLES, 2)).title() for _ in range(2))
    amount = f"{generator.uniform(10, 900):.2f}"
    sentences = [generator.choice(TOPICS[topic]), f"I paid {amount} for order {generator.randrange(10**5)}."]
    body = " ".join(generator.sample([*sentences, *map(TAGS.__getitem__, tags)], 2 + len(tags)))
    text = f"Hello {'📦' * generator.randint(1, 4)} 你好,\r\n\r\n{body}\r\nRegards, {customer} (by mail)"
    return {"text": text, "topic": topic, "tags": tags, "customer": customer, "amount": amount}


class Project(NamedTuple):
    name: str
    model: str
    controls: str
    expected: Callable[[Row], list[Any]]  # what its results should hold, as `held_in` lists it
    retraining: list[str]  # the flags of `ernie auto` for its export; none if that is not tried


def _levels(row: Row) -> list[str]:
    return row["topic"].split(" > ")


MODELS = {
    "topic": ["--label_column", "topic", "--hierarchy_separator", " > "],
    "tags": ["--task", "multi_label", "--label_column", "tags"],
    "values": ["--task", "fields", "--label_column", "customer,amount"],
}
PROJECTS = [
    Project(
        "choices", "topic",
        '<Choices name="team" toName="ticket"><Choice value="BILLING" alias="b"/><Choice value="delivery"/></Choices>',
        lambda row: ["b" if _levels(row)[0] == "Billing" else "delivery"], ["--task", "classification"],
    ),
    Project(
        "taxonomy", "topic", f'<Taxonomy name="topic" toName="ticket" showFullPath="true">{TREE}</Taxonomy>',
        lambda row: [_levels(row)], ["--hierarchy_separator", "##"],
    ),
    Project(
        "nested", "topic", f'<Choices name="topic" toName="ticket" allowNested="true">{TREE}</Choices>',
        lambda row: [_levels(row)], [],
    ),
    Project(
        "revealed", "topic",
        """<Choices name="team" toName="ticket"><Choice value="Billing"/><Choice value="Delivery"/></Choices>
        <Choices name="bill" toName="ticket" visibleWhen="choice-selected" whenTagName="team" whenChoiceValue="Billing">
        <Choice value="Refund"/><Choice value="Invoice"/></Choices>
        <View visibleWhen="choice-selected" whenTagName="team" whenChoiceValue="Delivery">
        <Choices name="parcel" toName="ticket"><Choice value="Late"/><Choice value="Damaged"/></Choices></View>""",
        _levels, [],
    ),
    Project(
        "several", "tags",
        """<Choices name="tags" toName="ticket" choice="multiple">
        <Choice value="Urgent"/><Choice value="Upset" predicted_values="angry"/></Choices>""",
        lambda row: [{"urgent": "Urgent", "angry": "Upset"}[tag] for tag in row["tags"]], ["--task", "multi_label"],
    ),
    Project("spans", "values", SPANS, lambda row: [row["customer"], row["amount"]], ["--task", "fields"]),
]  # fmt: skip


def held_in(results: list[Row], text: str) -> list[Any]:
    """The choices, paths and marked passages."""
    values = [(one["type"], one["value"]) for one in results]
    return [one for kind, own in values for one in ([text[own["start"] : own["end"]]] if "end" in own else own[kind])]


def check(holds: object, claim: str) -> None:
    print(f"{'ok' if holds else 'FAILED'}: {claim}", flush=True)
    if not holds:
        sys.exit(1)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command: list[str], url: str, log: Path, variables: dict[str, str]) -> Iterator[None]:
    """A server, from when its /health answers."""
    with log.open("a") as output, subprocess.Popen(command, stdout=output, stderr=output, env=variables) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while True:
                with suppress(httpx.TransportError):
                    httpx.get(f"{url}/health", trust_env=False, timeout=START_SECONDS)
                    break
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.5)
            yield
        finally:
            process.terminate()


class Trial:
    def __init__(self, python: str, work: Path) -> None:
        self.python, self.work, self.password, self.token = python, work, secrets.token_hex(), secrets.token_hex(20)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"Authorization": f"Token {self.token}"}
        self.client = httpx.Client(base_url=f"{self.url}/api", headers=headers, timeout=300, trust_env=False)
        generator = random.Random(0)
        self.training, self.tickets = ([ticket(generator) for _ in range(count)] for count in (TRAINING_ROWS, TASKS))

    def ernie(self, *arguments: object) -> str:
        done = subprocess.run([self.python, "-m", "ernie", *map(str, arguments)], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return done.stdout

    def auto(self, name: str, train_set: Path, flags: list[str]) -> Row:
        """Word models alone. It returns their scores on the holdout."""
        printed = self.ernie(
            "auto", "--train_set", train_set, "--checkpoints", self.work / name, "--time_limit", 7, *flags
        )
        return json.loads(printed)["dev"]

    def api(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        response = self.client.request(method, path, json=body, params=query)
        if response.is_error:
            sys.exit(f"{method} {path}: {response.status_code} {response.text[:2000]}")
        return response.json() if response.content else None

    @contextmanager
    def label_studio(self) -> Iterator[None]:
        command = [str(Path(sys.executable).with_name("label-studio")), "start", "--no-browser"]
        command += ["--internal-host", "127.0.0.1", "--port", str(self.port), "--enable-legacy-api-token"]
        own = {"USERNAME": USER, "PASSWORD": self.password, "USER_TOKEN": self.token}
        own |= {"BASE_DATA_DIR": str(self.work / "label-studio")}
        variables = {f"LABEL_STUDIO_{name}": value for name, value in (SETTINGS | own).items()}
        variables |= {"PATH": os.environ["PATH"], "HOME": str(self.work)}  # nothing of another Label Studio's
        with running(command, self.url, self.work / "label-studio.log", variables):
            yield

    @contextmanager
    def backend(self, model: str, port: int) -> Iterator[str]:
        command = [self.python, "-m", "ernie", "serve", "--model", str(self.work / model / "best"), "--port", str(port)]
        url = f"http://127.0.0.1:{port}"
        with running([*command, "--label_studio", "true"], url, self.work / "ernie.log", dict(os.environ)):
            yield f"{url}/label-studio"

    def connect(self, name: str, controls: str, backend: str) -> int:
        """A new project, with the tickets as its tasks."""
        config = f'<View>{controls}<Text name="ticket" value="$body"/></View>'
        number = self.api("POST", "/projects/", {"title": name, "label_config": config})["id"]
        self.api("POST", f"/projects/{number}/import", [{"body": row["text"]} for row in self.tickets])
        state = self.api("POST", "/ml/", {"project": number, "url": backend, "title": "ernie"})["state"]
        check(state == "CO", f"{name}: the model is connected")
        return number

    def act(self, number: int, action: str) -> None:
        self.api("POST", "/dm/actions/", {"selectedItems": {"all": True, "excluded": []}}, id=action, project=number)

    def predictions(self, number: int) -> list[Row]:
        """Asks for them, as "Retrieve Predictions" does, and returns those that Label Studio then has."""
        self.act(number, "retrieve_tasks_predictions")
        return sorted(self.api("GET", "/predictions/", project=number), key=lambda one: one["task"])

    def export(self, name: str, number: int) -> Path:
        """Of annotations that are made from the predictions."""
        self.act(number, "predictions_to_annotations")
        path = self.work / f"{name}.json"
        path.write_bytes(self.client.get(f"/projects/{number}/export", params={"exportType": "JSON"}).content)
        return path

    def check_predictions(self, project: Project, number: int) -> list[Row]:
        found = self.predictions(number)
        check(len(found) == TASKS, f"{project.name}: {len(found)} of {TASKS} tasks have a prediction")
        pairs = zip(found, self.tickets, strict=True)
        right = sum(sorted(held_in(one["result"], row["text"])) == sorted(project.expected(row)) for one, row in pairs)
        check(right >= MIN_RIGHT * TASKS, f"{project.name}: {right} are right")
        return found

    @contextmanager
    def browser(self) -> Iterator[Any]:
        """A page that is logged in. It may load only from Label Studio, and not the tips that it would fetch online."""
        from playwright.sync_api import sync_playwright

        def filtered(route: Any) -> None:
            is_local = route.request.url.startswith(f"{self.url}/") and "heidi-tips" not in route.request.url
            (route.continue_ if is_local else route.abort)()

        with sync_playwright() as playwright:
            chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
            page = chromium.new_page(viewport={"width": 1400, "height": 700}, service_workers="block")
            page.set_default_timeout(120_000)
            page.route("**/*", filtered)
            page.goto(f"{self.url}/user/login/")
            page.fill("#email", USER)
            page.fill("#password", self.password)
            page.click("button[type=submit]")
            page.wait_for_url(lambda url: "login" not in url)
            yield page

    def check_page(self, page: Any, project: Project, number: int, found: list[Row], folder: Path) -> None:
        """The editor shows the first prediction that holds anything."""
        first, row = next(pair for pair in zip(found, self.tickets, strict=True) if pair[0]["result"])
        page.goto(f"{self.url}/projects/{number}/data?task={first['task']}")
        marks = page.locator(".htx-highlight, .ant-select-selection-item, .ant-checkbox-wrapper-checked")
        marks.first.wait_for()
        page.screenshot(path=folder / f"{project.name}.png")
        shown = [text.split("[")[0].strip() for text in marks.all_text_contents()]  # without the hotkey
        held = held_in(first["result"], row["text"])
        is_shown = sorted(shown) == sorted(held) if project.name == "spans" else len(shown) == len(held)
        check(is_shown, f"{project.name}: the editor shows {shown} for {held}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="An interpreter that has ernie.")
    parser.add_argument("--work", required=True, type=Path, help="An empty folder.")
    parser.add_argument("--screenshots", type=Path, help="Also open each project in Chromium, and save pictures here.")
    options = parser.parse_args()
    trial, work = Trial(options.python, options.work), options.work
    (train_set := work / "tickets.jsonl").write_text("".join(json.dumps(row) + "\n" for row in trial.training))
    for name, flags in MODELS.items():
        trial.auto(name, train_set, flags)
    ports = {name: free_port() for name in MODELS}
    with trial.label_studio():
        with ExitStack() as servers:
            urls = {name: servers.enter_context(trial.backend(name, port)) for name, port in ports.items()}
            numbers = {one.name: trial.connect(one.name, one.controls, urls[one.model]) for one in PROJECTS}
        with ExitStack() as servers:  # these servers have never heard of the projects
            for name, port in ports.items():
                servers.enter_context(trial.backend(name, port))
            found = {one.name: trial.check_predictions(one, numbers[one.name]) for one in PROJECTS}
            trial.api("POST", f"/projects/{numbers['choices']}/import", [{"body": f"{trial.url}/a.txt"}])
            check(len(trial.predictions(numbers["choices"])) == TASKS, "a task that is a URL gets no prediction")
            trial.api("DELETE", f"/tasks/{found[PROJECTS[-1].name][-1]['task'] + 1}/")
            if options.screenshots:
                options.screenshots.mkdir(parents=True, exist_ok=True)
                with trial.browser() as page:
                    for one in PROJECTS:
                        trial.check_page(page, one, numbers[one.name], found[one.name], options.screenshots)
        exports = {one.name: trial.export(one.name, numbers[one.name]) for one in PROJECTS if one.retraining}
        for project in (one for one in PROJECTS if one.retraining):
            scores = trial.auto(f"{project.name}-again", exports[project.name], project.retraining)
            metric = next(name for name in ("accuracy", "micro_f1") if name in scores)
            check(
                scores[metric] >= MIN_RIGHT,
                f"{project.name}: its export trains again, to {metric} {scores[metric]:.2f}",
            )
        tagger = ["--task", "token_labelling", "--ernie_config_path", "tiny", "--checkpoints", work / "tagger"]
        trial.ernie("train", "--train_set", exports["spans"], "--dev_fraction", 0.2, "--max_steps", 40, *tagger)
        with trial.backend("tagger", free_port()) as url:
            spans = sum(len(one["result"]) for one in trial.predictions(trial.connect("entities", SPANS, url)))
            check(spans, f"entities: a tagger that `ernie train` made of that export marks {spans} spans")
    log = (work / "ernie.log").read_text()
    check("nothing is fetched" in log, "the server's log says why the URL got no prediction")
    check(trial.token not in log and "Regards" not in log, "it has no token and no ticket")


if __name__ == "__main__":
    main()
