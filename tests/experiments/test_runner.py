import csv
import json
import subprocess
import sys
from dataclasses import replace
from datetime import date

import pytest
from study_files import OFF_AND_ON, SCHEMA, outputs_in, results_in, write_study
from tiny_models import byte_level_tokenizer, tiny_module

from simulator import InputError
from simulator.experiments import Condition, Request, Study, load_study, run_experiment
from simulator.experiments.worker import Worker
from simulator.explain.diagrams import Diagrams
from simulator.sampling.decoding import decode
from simulator.sampling.trace import Trace
from simulator.sampling.tracer import Tracer

SAMPLED = "[defaults]\ntemperature = 1.0\nmax_tokens = 40\n"


def test_conditions_are_paired_and_strict_outputs_validate(tmp_path, tiny):
    path = write_study(tmp_path, SAMPLED + OFF_AND_ON + "[conditions.again]", 'validator = "schema.json"\nseeds = 2')
    summary = run_experiment(path, tmp_path / "out", model=tiny)
    results = results_in(tmp_path / "out")
    assert len(results) == 4 * 2 * 3
    seeds = {(each["request"], each["seed"], each["attempts"][0]["sampling_seed"]) for each in results}
    assert len(seeds) == len({seed for _, _, seed in seeds}) == 8
    texts = {name: [each[1:] for each in outputs_in(tmp_path / "out") if each[0] == name] for name in ("on", "again")}
    assert texts["on"] == texts["again"]
    assert (summary.get("rejected", "on").value, summary.get("rejected", "off").value) == (0, 1)
    change = summary.get("rejected", "on", baseline="off")
    assert change.value == -1 and change.high < 0

    result = next(each for each in results if each["condition"] == "on")
    trace = Trace.load(tmp_path / "out" / "traces" / f"{result['attempts'][0]['trace']}.json")
    assert trace.text == result["text"]
    assert result["removed"] >= max(step.removed for step in trace.steps) - 1e-6
    request = load_study(path).requests[int(result["request"]) - 1]
    again = tiny.generate(request.prompt, schema=SCHEMA, temperature=1.0, seed=result["attempts"][0]["sampling_seed"])
    assert again.text == result["text"]
    (row,), _ = tiny.prepare([request.prompt], SCHEMA, None, True, [again.settings])
    list(decode(tiny, [row]))
    alone = Tracer(tiny, row.grammar).trace(row)
    assert [step.removed for step in trace.steps] == pytest.approx([step.removed for step in alone.steps], abs=1e-4)


@pytest.mark.parametrize("tail", [0, 1, 40])
def test_a_run_that_lost_the_end_of_its_file_resumes(tmp_path, tail):
    path, out = write_study(tmp_path), tmp_path / "out"
    run_experiment(path, out)
    whole = outputs_in(out)
    kept = b"".join((out / "results.jsonl").read_bytes().splitlines(keepends=True)[:3])
    (out / "results.jsonl").write_bytes(kept[: len(kept) - tail])
    calls = []
    run_experiment(path, out, progress=lambda done, total: calls.append((done, total)))
    assert outputs_in(out) == whole
    assert calls == [(done, 8) for done in range(2 if tail > 1 else 3, 9)]


@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_result_that_lost_a_key_is_named_and_kept(tmp_path, ending):
    path, out = write_study(tmp_path), tmp_path / "out"
    run_experiment(path, out)
    first, second, *_ = results_in(out)
    for lost in second.keys() - {"format"}:
        damaged = f"{json.dumps(first)}\n{json.dumps({key: second[key] for key in second if key != lost})}{ending}"
        (out / "results.jsonl").write_text(damaged)
        with pytest.raises(InputError, match=f"line 2 of .* has lost its '{lost}'"):
            run_experiment(path, out)
        assert (out / "results.jsonl").read_text() == damaged


def test_a_killed_process_loses_and_repeats_nothing(tmp_path):
    path, out = write_study(tmp_path), tmp_path / "out"
    script = (
        "import os, sys; from simulator.experiments import run_experiment; "
        "run_experiment(*sys.argv[1:], progress=lambda done, total: done == 5 and os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", script, path, out]).returncode
    before = results_in(out)
    run_experiment(path, out)
    run_experiment(path, tmp_path / "clean")
    assert len(before) == 5 and results_in(out)[:5] == before
    assert outputs_in(out) == outputs_in(tmp_path / "clean")


def test_attempts_before_a_retry_are_kept_too(tmp_path, monkeypatch):
    path, run, jobs = write_study(tmp_path, "[conditions.off]\nstrict = false\nretries = 2"), Worker.run, []

    def interrupted(self, batch, batch_size):
        if len(jobs) == 4:
            jobs.append("interrupt")
            raise KeyboardInterrupt
        jobs.extend(batch)
        return run(self, batch, batch_size)

    monkeypatch.setattr(Worker, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_experiment(path, tmp_path / "out")
    assert [len(result["attempts"]) for result in run_experiment(path, tmp_path / "out").results] == [3] * 4
    assert len(jobs) == 4 * 3 + 1


def test_a_limit_can_be_raised_and_lowered(tmp_path):
    path, out = write_study(tmp_path), tmp_path / "out"
    counts = [run_experiment(path, out, limit=limit).get("rejected", "on").denominator for limit in (2, None, 1)]
    assert counts == [2, 4, 1] and len(results_in(out)) == 8


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("study.toml", "strict = false", "strict = false\nmax_tokens = 9", "off.max_tokens was 256 and is now 9"),
        ("study.toml", "[conditions.on]", "[conditions.on]\n[conditions.more]", "conditions.more is new"),
        ("study.toml", "models", "seeds = [1]\nmodels", r"seeds was \[0\]"),
        ("requests.jsonl", "Request 3", "Request three", "data.sha256 has changed"),
        ("schema.json", '"maximum": 9', '"maximum": 8', "maximum was 9"),
        (
            "schema.json",
            json.dumps(SCHEMA["properties"]),
            json.dumps(dict(reversed(SCHEMA["properties"].items()))),
            "another order",
        ),
    ],
)
def test_a_changed_configuration_is_refused(tmp_path, file, old, new, message):
    path, out = write_study(tmp_path), tmp_path / "out"
    run_experiment(path, out, limit=1)
    before = {each: each.read_bytes() for each in out.rglob("*.*")}
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        run_experiment(path, out)
    assert {each: each.read_bytes() for each in out.rglob("*.*")} == before


def test_other_weights_under_the_same_name_are_refused(tmp_path):
    tokenizer, folder = byte_level_tokenizer(), tmp_path / "model"
    tokenizer.save_pretrained(folder)
    module = tiny_module(tokenizer)
    module.save_pretrained(folder)
    path = write_study(tmp_path, "[conditions.on]", model=str(folder))
    run_experiment(path, tmp_path / "out", limit=1, model=folder)
    record = json.loads((tmp_path / "out" / "experiment.json").read_text())
    assert record["models"][str(folder)]["revision"].startswith("sha256:") and record["environments"][0]["torch"]
    module.lm_head.weight.data[0, 0] += 1
    module.save_pretrained(folder)
    with pytest.raises(InputError, match="revision has changed"):
        run_experiment(path, tmp_path / "out")
    assert len(results_in(tmp_path / "out")) == 1


def test_a_folder_is_safe_from_a_second_run_and_from_mistakes(tmp_path):
    path, out = write_study(tmp_path), tmp_path / "out"
    with pytest.raises(InputError, match="cannot load the model"):
        run_experiment(path, out, model=str(tmp_path))
    with pytest.raises(InputError, match="another run is writing"):
        run_experiment(path, out, progress=lambda done, total: run_experiment(path, out))
    run_experiment(path, out)
    (out / "experiment.json").unlink()
    with pytest.raises(InputError, match=r"has results\.jsonl but no"):
        run_experiment(path, out)


def test_retries_get_the_validators_words(tmp_path, tiny):
    (tmp_path / "models.py").write_text(
        "from pydantic import BaseModel, model_validator\n"
        "class Answer(BaseModel, extra='forbid'):\n"
        "    done: bool\n"
        "    @model_validator(mode='after')\n"
        "    def check(self):\n"
        "        assert self.done, 'it must be done'\n"
        "        return self\n"
    )
    conditions = "[defaults]\ntemperature = 50.0\n[conditions.once]\n[conditions.retry]\nretries = 2"
    path = write_study(tmp_path, conditions, 'validator = "models:Answer"', [{"prompt": "Well?"}] * 12)
    summary = run_experiment(path, tmp_path / "out", model=tiny)
    assert summary.get("rejected at first", "retry").value == summary.get("rejected", "once").value
    assert summary.get("rejected", "retry").value < summary.get("rejected", "once").value
    for result in summary.results:
        *earlier, last = result["attempts"]
        assert all(attempt["faults"] for attempt in earlier) and result["text"] == last["text"]
        assert not last["faults"] or len(earlier) == (2 if result["condition"] == "retry" else 0)
        if earlier:
            assert "it must be done" in Trace.load(tmp_path / "out" / "traces" / f"{last['trace']}.json").prompt

    (tmp_path / "models.py").write_text((tmp_path / "models.py").read_text().replace("t self.done", "t not self.done"))
    with pytest.raises(InputError, match="source_sha256 has changed"):
        run_experiment(path, tmp_path / "out", model=tiny)


def test_regexes_choices_and_grammars_are_conditions_too(tmp_path, tiny):
    (tmp_path / "size.lark").write_text('start: "small" | "large"')
    conditions = """
        [defaults]
        max_tokens = 12
        choice = ["small"]
        [conditions.choice]
        [conditions.free]
        strict = false
        [conditions.regex]
        regex = "[0-9]{2}"
        [conditions.lark]
        grammar = "size.lark"
        system = "Give a size."
    """
    path = write_study(tmp_path, conditions, "", [{"prompt": "Which?", "expected": "small"}])
    summary = run_experiment(path, tmp_path / "out", model=tiny)
    assert [summary.get("rejected", name).value for name in ("choice", "free", "regex", "lark")] == [0, 1, 0, 0]
    assert [summary.get("field accuracy", name).value for name in ("choice", "regex")] == [1, 0]


def test_cut_offs_and_the_budget_are_counted(tmp_path, tiny):
    cut = Condition("cut", schema={"type": "string", "minLength": 8}, max_tokens=12, temperature=2.0)
    requests = Request("a", "Go on."), Request("long", "Go on. " * 1000)
    study = Study("Budget", requests, (cut, replace(cut, name="closed", close_early=True)))
    summary = run_experiment(study, tmp_path, model=tiny)
    assert [each["stop_reason"] for each in summary.results] == ["max_tokens", "complete", *["context_length"] * 2]
    assert [summary.get(name, "closed").value for name in ("cut off", "closed early", "rejected")] == [0.5] * 3


def test_samplers_are_compared_with_the_exact_distributions(tmp_path, tiny):
    conditions = """
        [defaults]
        choice = ["a", "bc", "red"]
        temperature = 3.0
        [conditions.masked]
        [conditions.smc]
        sampler = "smc"
        [conditions.cars]
        sampler = "cars"
    """
    path = write_study(tmp_path, conditions, "seeds = 60\nexact = true", [{"prompt": "Which?"}])
    (found,) = run_experiment(path, tmp_path / "out", model=tiny).distortions
    assert max(found.distance("cars"), found.distance("smc")) < found.noise < found.distance("masked")
    assert found.distance("masked") == pytest.approx(found.exact.total_variation, abs=0.15)
    assert run_experiment(path, tmp_path / "out", model=tiny).distortions == [found]
    with pytest.raises(InputError, match="no token probabilities"):
        run_experiment(path, tmp_path / "other")


def test_expected_values_must_be_json():
    with pytest.raises(InputError, match="dates as text"):
        Study("Dates", (Request("a", "Go.", date(2027, 1, 2)),), (Condition("on", schema=SCHEMA),))


def test_a_sampler_that_gives_up_is_a_rejection(tmp_path, tiny):
    condition = Condition("cars", schema=SCHEMA, sampler="cars", temperature=1.0, max_rejections=1)
    summary = run_experiment(Study("Hard", (Request("a", "Go."),), (condition,)), tmp_path, model=tiny)
    assert summary.get("rejected: sampler gave up", "cars").value == 1


def test_names_stay_text_in_the_csv_and_the_report(tmp_path):
    markup = "</script><img src=x onerror=alert(1)>"
    requests = [{"id": markup, "prompt": markup, "group": "=1+1", "expected": {"size": markup}}] * 1
    path = write_study(
        tmp_path, f'[conditions."@{markup}"]\n[conditions.2027-01-02]\nstrict = false', requests=requests
    )
    run_experiment(path, tmp_path / "out")
    assert "<img" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    with (tmp_path / "out" / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["group"] for row in rows} == {"", "'=1+1"}
    assert {row["condition"] for row in rows} == {f"'@{markup}", "'2027-01-02"}
    assert min(float(row["value"]) for row in rows) < 0


@pytest.mark.parametrize(
    ("conditions", "top", "message"),
    [
        ("[conditions.a]\nstrikt = true", None, "condition 'a': unknown key 'strikt'"),
        ("[conditions.a]\nstrict = 'no'", None, "strict: Input should be a valid boolean"),
        ("[conditions.a]\nsampler = 'cars'", None, "needs a temperature above 0"),
        ("[conditions.a]\ntop_p = 2.0", None, "top_p must be"),
        ("[conditions.a]\nregex = 'a'\nchoice = ['b']", None, "exactly one of"),
        ("[conditions.a]\nregex = '('", None, "condition 'a'"),
        ("[conditions.a]\nschema = 'gone.json'", None, "cannot read"),
        ("[conditions.a]\nschema.examples = [2027-01-02]", None, "condition 'a': not a valid schema.*date"),
        ("[conditions.a]", "", "exactly one of"),
        ("[[conditions]]\nname = 'a'", None, r"\[conditions.NAME\]"),
        ("", None, "at least one condition"),
        ("[conditions.a\n", None, "line 4"),
        ("[conditions.a]\nregex = 'a'", "seed = 1", "unknown key 'seed'"),
        ("[conditions.a]\nregex = 'a'", "seeds = [1, 1]", "seed 1 appears more than once"),
        ("[conditions.a]\nregex = 'a'", "compare = [['a', 'b']]", "'b', which is not a condition"),
        ("[conditions.a]\nregex = 'a'", "validator = {type = 'text'}", "validator: not a valid schema"),
        ("[conditions.a]\nregex = 'a+'\ntemperature = 1", "exact = true", "finite language"),
    ],
)
def test_a_bad_study_is_refused_before_anything_is_written(tmp_path, conditions, top, message):
    path = write_study(tmp_path, conditions, 'validator = "schema.json"' if top is None else top)
    with pytest.raises(InputError, match=message):
        run_experiment(path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_grammar_takes_its_neighbours_along(tmp_path):
    words, out = tmp_path / "words.lark", tmp_path / "out"
    words.write_text('SIZE: "small"', encoding="utf-16")
    (tmp_path / "size.lark").write_text('start: item "!"?\nitem: SIZE "!"?\n%import .words.SIZE')
    path = write_study(tmp_path, '[conditions.lark]\ngrammar = "size.lark"\nresolve_conflicts = true', top="")
    study = load_study(path)
    words.write_text('SIZE: "large"')
    results = run_experiment(study, out).results
    assert {result["text"].rstrip("!") for result in results} == {"small"}
    trace = Trace.load(out / "traces" / f"{results[0]['attempts'][0]['trace']}.json")
    assert Diagrams(trace.constraint).whole().edges[0].label == "small"
    with pytest.raises(InputError, match=r"imports\.words\.lark was"):
        run_experiment(path, out)


def test_the_record_of_a_condition_keeps_its_keys(tmp_path):
    """One more would lock every existing folder."""
    record = load_study(write_study(tmp_path)).configuration()["conditions"]["on"]
    assert " ".join(record) == (
        "name schema regex choice grammar strict whitespace key_order dialect system sampler particles max_rejections "
        "temperature top_k top_p min_p max_tokens skip_forced close_early retries feedback"
    )
