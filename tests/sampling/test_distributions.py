import math
from collections import Counter

import pytest
from tiny_models import chat
from toy_model import ToyModel, distance, enumerate_outputs, frequencies

from simulator import InputError, compile_choice, compile_regex
from simulator.sampling import load_model, next_tokens
from simulator.sampling.cars import TooManyRejections, cars
from simulator.sampling.exact import exact_distribution
from simulator.sampling.smc import smc

# Several tokenisations, an output that starts another, and runs of forced text.
TEXTS = ["ab", "abc", "bcx", "cxxa", "a", "xab"]


@pytest.fixture
def toy():
    model = ToyModel()
    return model, compile_choice(TEXTS, model.vocabulary)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("temperature", [1.0, 0.5])
def test_exact_distributions_equal_a_plain_enumeration(seed, temperature):
    model = ToyModel(seed)
    conditional, masked, valid = enumerate_outputs(model, TEXTS, temperature)
    grammar = compile_choice(TEXTS, model.vocabulary)
    found = exact_distribution(model, "", grammar=grammar, temperature=temperature, tolerance=0)
    assert {outcome.text: outcome.conditional for outcome in found.outcomes} == pytest.approx(conditional, rel=1e-4)
    assert {outcome.text: outcome.masked for outcome in found.outcomes} == pytest.approx(masked, rel=1e-4)
    assert found.kl == pytest.approx(sum(q * math.log(q / conditional[text]) for text, q in masked.items()), rel=1e-4)
    assert found.total_variation == pytest.approx(distance(conditional, masked), rel=1e-4)
    assert math.exp(found.log_valid) == pytest.approx(valid, rel=1e-4)
    assert found.error == 0


@pytest.mark.parametrize("seed", range(5))
def test_a_tolerance_bounds_the_error(seed):
    model, texts = ToyModel(seed), ["abcabcabc", "abcabcab", "bcabcabc", "xabcabc"]
    conditional, masked, _ = enumerate_outputs(model, texts)
    found = exact_distribution(model, "", grammar=compile_choice(texts, model.vocabulary), tolerance=0.02)
    assert 0 < found.error <= 0.02
    assert distance({outcome.text: outcome.conditional for outcome in found.outcomes}, conditional) <= found.error
    assert distance({outcome.text: outcome.masked for outcome in found.outcomes}, masked) <= found.error
    assert found.kl == pytest.approx(sum(q * math.log(q / conditional[text]) for text, q in masked.items()), abs=0.1)


def test_the_masked_distribution_is_the_one_that_generate_draws_from(tiny):
    grammar, prompt = compile_choice(["red", "small", "smaller", "null"], tiny.vocabulary), chat("Which?")
    found = exact_distribution(tiny, prompt, grammar=grammar, temperature=2.0)
    results = tiny.generate_batch(
        [prompt] * 1000, grammar=grammar, temperature=2.0, seed=0, skip_forced=False, batch_size=500
    )
    masked = {outcome.text: outcome.masked for outcome in found.outcomes}
    assert distance(frequencies([result.text for result in results]), masked) < 0.05


def test_options_add_up_the_spellings_and_the_other_fields(tiny):
    schema = {
        "type": "object",
        "properties": {"k": {"enum": ["é", None]}, "b": {"type": "boolean"}},
        "required": ["k", "b"],
        "additionalProperties": False,
    }
    found = exact_distribution(tiny, chat("Which?"), schema=schema, tolerance=0.1)
    assert (len(found.outcomes), len(found.options())) == (6, 4)
    options = {option.text: option for option in found.options("k")}
    assert options.keys() == {"é", "null"}
    assert options["é"].masked == pytest.approx(sum(o.masked for o in found.outcomes if "null" not in o.text))
    assert sum(option.conditional for option in options.values()) == pytest.approx(1)
    with pytest.raises(InputError, match="field 'z'"):
        found.options("z")


@pytest.mark.parametrize("pattern", ["a*", "[abc]{7}", "(ab)+c"])
def test_a_large_language_is_refused(toy, pattern):
    with pytest.raises(InputError, match="finite language"):
        exact_distribution(toy[0], "", grammar=compile_regex(pattern, toy[0].vocabulary))


@pytest.mark.parametrize("max_tokens", [256, 2])
def test_cars_draws_from_the_conditional_distribution(toy, max_tokens):
    model, grammar = toy
    conditional, masked, _ = enumerate_outputs(model, TEXTS, max_tokens=max_tokens)
    draws = cars(model, "", grammar=grammar, samples=3000, max_tokens=max_tokens, seed=0)
    assert distance(frequencies([result.text for result in draws.results]), conditional) < 0.025
    assert distance(conditional, masked) > 0.2
    # A rejection needs a prefix that no earlier round has visited.
    assert draws.rejections < 100


def test_the_first_draw_of_cars_is_already_exact(toy):
    model, grammar = toy
    texts = [cars(model, "", grammar=grammar, seed=seed).results[0].text for seed in range(1000)]
    assert distance(frequencies(texts), enumerate_outputs(model, TEXTS)[0]) < 0.04


def test_cars_gives_up_with_a_reason(toy):
    model, _ = toy
    long = compile_choice(["cxxacxxa"], model.vocabulary)
    with pytest.raises(TooManyRejections, match="no valid output fits in 3 tokens"):
        cars(model, "", grammar=long, max_tokens=3, seed=0)
    with pytest.raises(TooManyRejections, match="2 trials in a row") as raised:
        cars(model, "", grammar=long, max_rejections=2, seed=0)
    assert raised.value.draws.rejections == 2


def test_one_particle_is_masking_and_many_are_conditioning(toy):
    model, grammar = toy
    conditional, masked, _ = enumerate_outputs(model, TEXTS)
    alone = [smc(model, "", grammar=grammar, particles=1, seed=seed).sample.text for seed in range(1000)]
    assert distance(frequencies(alone), masked) < 0.05
    many = smc(model, "", grammar=grammar, particles=4000, seed=0)
    weighted = Counter()
    for result, weight in zip(many.results, many.weights, strict=True):
        weighted[result.text] += weight
    assert distance(weighted, conditional) < 0.03


@pytest.mark.parametrize("max_tokens", [256, 2])
def test_smc_is_properly_weighted_with_few_particles(toy, max_tokens):
    model, grammar = toy
    conditional, _, valid = enumerate_outputs(model, TEXTS, max_tokens=max_tokens)
    joint, runs = Counter(), 1000
    for seed in range(runs):
        found = smc(model, "", grammar=grammar, particles=6, max_tokens=max_tokens, seed=seed)
        joint[found.sample.text] += math.exp(found.log_valid) / valid / runs
    assert distance(joint, conditional) < 0.05


def test_resampling_keeps_long_outputs_exact():
    model, texts = ToyModel(3), [a + b + c + "x" for a in "abc" for b in ("xa", "xxb", "c") for c in ("ab", "xc")]
    conditional, masked, valid = enumerate_outputs(model, texts)
    found = smc(model, "", grammar=compile_choice(texts, model.vocabulary), particles=4000, seed=0)
    weighted = Counter()
    for result, weight in zip(found.results, found.weights, strict=True):
        weighted[result.text] += weight
    assert distance(weighted, conditional) < 0.05 < 0.3 < distance(masked, conditional)
    assert math.exp(found.log_valid) == pytest.approx(valid, rel=0.1)
    # Resampling has moved the particles themselves, not only their weights.
    assert distance(frequencies([result.text for result in found.results]), masked) > 0.2


def test_when_every_particle_is_cut_off_so_is_the_sample(toy):
    found = smc(toy[0], "", grammar=compile_choice(["cxxa"], toy[0].vocabulary), max_tokens=2)
    assert (found.sample.stop_reason, sum(found.weights), found.log_valid) == ("max_tokens", 0, -math.inf)


def test_a_seed_gives_the_same_draws_whatever_is_cached(toy, monkeypatch):
    model, grammar = toy

    def draws():
        return cars(model, "", grammar=grammar, samples=30, seed=4), smc(model, "", grammar=grammar, seed=4)

    cached = draws()
    monkeypatch.setattr(next_tokens, "_CACHE_BYTES", 0)
    assert draws() == cached


@pytest.mark.parametrize("tool", [smc, cars, exact_distribution])
def test_bad_input_is_refused(toy, tool):
    with pytest.raises(InputError, match="temperature must be above 0"):
        tool(toy[0], "", grammar=toy[1], temperature=0)
    with pytest.raises(InputError, match="no token probabilities"):
        tool(load_model("random"), "Which?", schema={"enum": ["a", "b"]})
