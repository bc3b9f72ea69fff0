"""A call in a release's words still works."""

import dataclasses
import inspect
import json
from importlib import import_module

import numpy as np
import pytest
from helpers import FIXTURES
from toys import assert_alike

import ernie

FORMAT_1 = FIXTURES / "stored/format_1"
PARAMETERS = json.loads((FORMAT_1 / "parameters.json").read_text())
TEXTS = [("w5", "w60 w61"), ("w6", "w62 " * 30)]
# Their adapters build new arguments out of the released ones, so they are called for real below.
RESHAPED = ("make_layer", "run_layer", "attend", "run_encoder")


def function_named(module, name):
    """And whether it is a constructor, which takes an argument more than its class."""
    owner = found = import_module(module)
    for part in name.split("."):
        owner, found = found, getattr(found, part)
    if isinstance(found, property):  # a renamed method
        found = found.fget(owner)
    if inspect.isclass(found):
        return (found.__new__ if issubclass(found, tuple) else found.__init__), True
    return found, False


def released_calls(parameters):
    """The names to give in order and those to give by keyword: all of them, or only the required."""
    words = parameters.split()
    star = next((at for at, word in enumerate(words) if word.startswith("*")), len(words))
    for wanted in (lambda word: True, lambda word: not word.endswith("=")):
        ordered, named = (
            [word.rstrip("=") for word in part if wanted(word) and word[0] not in "*/"]
            for part in (words[:star], words[star:])
        )
        yield ordered, named


def bind(function, /, *arguments, **named):
    """The present parameters' values."""
    present, adapter = inspect.signature(function).bind, getattr(function, "adapter", None)
    return (adapter(present, *arguments, **named) if adapter else present(*arguments, **named)).arguments


@pytest.mark.parametrize("module", PARAMETERS)
def test_every_released_call_binds(module):
    for name, parameters in PARAMETERS[module].items():
        function, constructs = function_named(module, name)
        adapter = getattr(function, "adapter", None)
        unnamed = {"self", *parameters.rpartition("/")[0].replace("=", "").split()}
        for ordered, named in released_calls(parameters):
            ordered = [one for one in ordered if (name, one) != ("Packed", "task_ids")]  # only None; see below
            leading = ["self"] * constructs + [one for one in ordered if one in unnamed]
            ordered = [one for one in ordered if one not in unnamed]
            keywords = {one: one for one in named}
            by_keyword = keywords | {one: one for one in ordered}
            if adapter and adapter.__name__ in RESHAPED:
                inspect.signature(adapter).bind(function, *leading, **by_keyword)
                continue
            bound = bind(function, *leading, **by_keyword)
            # The releases differ in the order of the flags, so no order could serve them all.
            if not name.endswith("Options"):
                assert bind(function, *leading, *ordered, **keywords) == bound, name


@pytest.fixture(scope="module", params=["classification", "attention"], ids=["ernie_doc", "ernie"])
def loaded(request):
    return ernie.load(FORMAT_1 / "models" / request.param / "model")


def test_a_predictor_is_built_with_the_released_keywords(loaded):
    from ernie.network import Network

    from ernie.inference.paddle_engine import PaddleEngine
    from ernie.inference.predictor import Predictor

    network = Network(blueprint=loaded.blueprint)
    network.load_trained(tensors=loaded.engine.network.tensors(), source="a test")
    predictor = Predictor(blueprint=loaded.blueprint, engine=PaddleEngine(network=network))
    assert_alike(predictor.predict(TEXTS), loaded.predict(TEXTS))


def test_an_encoder_and_its_layers_take_the_released_arguments(loaded):
    import paddle
    from ernie.encoders.ops import Dropout

    from ernie.models.nn.packing import pack_padded

    encoder, ids = loaded.engine.network.encoder, paddle.to_tensor([[1, 5, 6, 7, 2]])
    config, tables = encoder.config, encoder.tables()
    packed = pack_padded(ids, paddle.ones_like(ids), ids * 0, encoder.cls_last, config.memory_len, False, None)
    packed = dataclasses.replace(packed, task_ids=None)
    with pytest.raises(TypeError, match="one task id"):
        dataclasses.replace(packed, task_ids=ids)
    expected = encoder(ids).last_hidden_state[0].numpy()
    for hidden, _ in (encoder(packed, None, tables), encoder(packed=packed, memory=None, tables=tables, seed=None)):
        np.testing.assert_allclose(hidden.numpy(), expected, atol=1e-5)

    hidden = encoder.embed(encoder.words(packed.token_ids), packed)
    for depth, (own, cached) in enumerate(zip(encoder.layers, tables.layers, strict=True), 1):
        layer = type(own)(config=config, depth=depth)
        layer.set_state_dict(own.state_dict())
        assert layer.depth == own.depth == depth
        keys, values = (layer.in_blocks(project, hidden, None, packed) for project in (layer.key, layer.value))
        [attended] = layer.attend(
            layer.query(hidden), [5], keys, values, packed=packed, tables=cached, dropout=Dropout(None, depth)
        )
        assert attended.shape == [1, config.num_attention_heads, 5, config.head_size]
        hidden = layer(hidden=hidden, memory=None, packed=packed, tables=cached, seed=None)
    np.testing.assert_allclose(hidden.numpy(), expected, atol=1e-5)


def test_a_renamed_field_is_given_read_and_replaced_under_its_released_name():
    from ernie.tasks.base import Scored
    from ernie.training.preparation import Prepared

    assert Scored(passage=1, segment=2, outputs=3)._replace(passage=4).passage == 4
    prepared = Prepared(blueprint=1, recipe=2, tensors={}, source="", datasets={})
    changed = dataclasses.replace(prepared, recipe=3)
    assert (changed.blueprint, changed.recipe, changed.hyperparameters) == (1, 3, 3)
