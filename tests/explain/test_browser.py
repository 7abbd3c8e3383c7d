"""The page and the playground in headless Chromium."""

import json
from dataclasses import replace

import httpx2
import pytest
from markup_cases import ESCAPES, MARKUP
from markup_cases import SCHEMA as MARKUP_SCHEMA
from playwright.sync_api import expect
from tiny_models import SCHEMA, chat

from simulator.api.server import create_app, in_background
from simulator.api.service import Service
from simulator.explain import Page
from simulator.explain.playground import Playground
from simulator.parts import Regex
from simulator.sampling import load_model

INTEGER = {"type": "object", "properties": {"revision": {"type": "integer"}}, "required": ["revision"]}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def trace(tiny):
    off, on = (
        tiny.generate(chat("Ada"), schema=SCHEMA, strict=strict, trace=True, max_tokens=60) for strict in (False, True)
    )
    return replace(on.trace, strict_off=off.trace)


@pytest.fixture
def show(tab, tmp_path):
    def open_page(*traces):
        Page(*traces).save(path := tmp_path / "page.html")
        tab.goto(path.as_uri())

    return open_page


def expect_step(tab, number):
    expect(tab.locator(".step-name")).to_contain_text(f"Step {number} of")


def test_the_page_shows_a_step(tab, show, trace):
    show(trace)
    assert [text.split("\n")[0] for text in tab.locator(".output h2").all_inner_texts()] == ["Strict off", "Strict on"]
    tokens = tab.locator(".strict-on .token")
    assert tokens.evaluate_all("all => all.map(one => one.classList[1])") == [step.kind for step in trace.steps]
    assert tab.locator(".call-outs button").count() == sum(step.in_value for step in trace.steps)

    index, step = next(one for one in enumerate(trace.steps) if one[1].path == "kind" and one[1].in_value)
    tokens.nth(index).click()
    masked = [candidate.reason for candidate in step.candidates if candidate.reason]
    assert tab.locator(".candidates .reason").all_text_contents() == masked
    assert tab.locator(".candidates s").count() == len(masked)
    expect(tab.locator(".source .lit").first).to_contain_text('"kind"')
    expect(tab.locator(".automaton h2")).to_contain_text("kind")
    assert tab.locator(".picture .current").count() == 1

    tab.locator(".strict-on .chart svg").click(position={"x": 1, "y": 20})
    expect_step(tab, 1)
    tab.locator(".strict-off .status").click()
    expect(tab.locator(".departure-note")).to_contain_text("Strict on would have masked")


def test_the_page_by_keyboard(tab, show, trace):
    show(trace)
    overruled = [number for number, step in enumerate(trace.steps, 1) if step.overruled and number > 1]
    last = len(trace.steps)
    keys = [("Home", 1), ("n", overruled[0]), ("n", overruled[1]), ("p", overruled[0]), ("End", last)]
    for key, number in [*keys, ("ArrowRight", last), ("ArrowLeft", last - 1)]:
        tab.keyboard.press(key)
        expect_step(tab, number)
    tab.keyboard.press("Tab")
    tab.keyboard.press("Tab")
    expect(tab.locator(".strict-off .tokens")).to_be_focused()
    tab.keyboard.press("ArrowRight")
    expect(tab.locator(".strict-off .token").nth(1)).to_have_attribute("aria-selected", "true")


def test_markup_stays_text_in_the_page_and_in_a_notebook(tab, show, tiny):
    trace = tiny.generate(chat(MARKUP + ESCAPES), schema=MARKUP_SCHEMA, trace=True).trace
    trace = replace(trace, model=MARKUP)
    shown = MARKUP.replace("\u202e", "<U+202E>")
    show(trace)
    tab.locator(".tokens .token").nth(20).click()
    for place in ("h1", ".source", ".tokens"):
        expect(tab.locator(place)).to_contain_text("</script><!--<script><img")
    expect(tab.locator(".tokens")).to_contain_text("<0xE2><0x80><0xAE><U+202E>")
    expect(tab.locator("blockquote")).to_have_text(shown + "<U+001B>[2J<U+009B>31m")
    expect(tab.locator(".call-outs")).to_contain_text('"<b>[/]" must be "</script>')
    assert tab.locator("img, .app script").count() == 0

    tab.goto("about:blank")
    tab.set_content(Page(trace)._repr_html_())
    expect(tab.frame_locator("iframe").locator("blockquote")).to_contain_text(shown)


def test_a_long_trace_and_a_narrow_window(tab, show, trace):
    tab.set_viewport_size({"width": 360, "height": 700})
    show(replace(trace, steps=(trace.steps * 200)[:2000]))
    tab.keyboard.press("End")
    expect_step(tab, "2,000")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    show(replace(trace, steps=(), text="", strict_off=None))
    expect(tab.locator(".step-name")).to_have_text("No step was taken")


def serving(model):
    app = create_app(Service(model))
    app.router.routes += Playground(model).routes()
    return in_background(app)


@pytest.fixture(scope="module")
def url(tiny):
    with serving(tiny) as url:
        yield url


def test_stepping_trying_and_branching(tab, url):
    tab.goto(url)
    tab.locator("#source").fill(json.dumps(INTEGER))
    tab.locator("#step").press("Enter")
    expect_step(tab, 1)

    def try_text(text, verdict):
        tab.locator("#continuation").fill(text)
        expect(tab.locator(".verdict")).to_contain_text(verdict)

    try_text('{"revision": "3"', "is masked: revision must be an integer")
    expect(tab.locator(".verdict s")).to_have_text('"3"')
    try_text(MARKUP, "</script>")
    try_text('{"revision": 7', "is allowed")
    tab.keyboard.press("Enter")
    expect(tab.locator(".tokens")).to_have_text('{"revision":␣7')

    other = tab.locator(".candidates .allowed:not(.chosen) button").first
    text = other.text_content()
    other.press("Enter")
    expect(tab.locator(".tokens")).to_have_text('{"revision":␣' + text)
    expect(tab.locator(".tokens")).to_be_focused()

    tab.locator("#strict").press("Space")
    tab.locator("#step").click()
    expect(tab.locator(".output")).to_have_count(2)
    try_text('{"revision": "3"', "is allowed")
    tab.locator("#write").click()
    expect(tab.locator(".strict-off .status")).to_have_text("Leaves the schema: revision must be an integer")


def test_playing_gives_what_generate_gives(tab, url, tiny):
    tab.goto(url)
    tab.locator("#kind").select_option("regex")
    tab.locator("#source").fill("[a-z]{4}")
    tab.locator("#prompt").fill(MARKUP)
    tab.locator("#play").click()
    expect(tab.locator(".status")).to_have_text("Valid")
    expect(tab.locator(".tokens")).to_have_text(tiny.generate(MARKUP, grammar=Regex("[a-z]{4}")).text)
    tab.locator("#kind").select_option("schema")
    tab.locator("#source").fill('{"type": "<img src=x>"}')
    tab.locator("#step").click()
    expect(tab.locator(".error")).to_contain_text("'<img src=x>' is not a type")


def test_every_example_runs_with_no_weights(tab):
    with serving(load_model("random")) as url:
        tab.goto(url)
        for index in range(tab.locator("#example option").count()):
            tab.locator("#example").select_option(index=index)
            tab.locator("#step").click()
            expect_step(tab, 1)


@pytest.mark.parametrize("name", ["tiny", "random"])
def test_steps_reach_the_end_with_and_without_a_branch(name, tiny):
    model = tiny if name == "tiny" else load_model(name)
    ask = {"kind": "schema", "source": json.dumps(SCHEMA), "prompt": "Ada", "temperature": 1.0, "seed": 3}
    with serving(model) as url, httpx2.Client(base_url=url, trust_env=False) as client:

        def finished(**choice):
            tokens = []
            while True:
                (trace,) = client.post("/playground/step", json=ask | choice | {"tokens": tokens}).json()["traces"]
                tokens, choice = tokens + [step["token"] for step in trace["steps"]], {}
                if trace["stop_reason"]:
                    return model.vocabulary.decode(tokens).decode()

        assert finished() == model.generate("Ada", schema=SCHEMA, temperature=1.0, seed=3, skip_forced=False).text
        assert json.loads(finished(text='{"name": "zz", "ki'))["name"] == "zz"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"source": "{"}, "not valid JSON"),
        ({"tokens": [10**9]}, "is masked here"),
        ({"kind": "yaml"}, "kind"),
        ({"temperature": -1}, "temperature must be"),
        ({"prompt": "word " * 2000}, "too long"),
        ({"prompt": "x" * 2**20}, "1 MB"),
    ],
)
def test_the_playground_refuses_bad_requests(url, change, words):
    with httpx2.Client(base_url=url, trust_env=False) as client:
        ask = {"kind": "schema", "source": "{}"}
        response = client.post("/playground/step", json=ask | change)
        assert response.status_code == (413 if words == "1 MB" else 400)
        assert words in response.json()["error"]
        assert client.post("/playground/step", json=ask, headers={"origin": "null"}).status_code == 403
