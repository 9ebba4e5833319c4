from pathlib import Path

import pytest

from dst_cl import InputError, Registry
from dst_cl.config.layers import flatten, read_layer
from dst_cl.config.plan import make_plan
from dst_cl_plugins.distillers import EncoderFeatures
from dst_cl_plugins.memory import ICaRL


@pytest.fixture
def resolve(registry):
    def resolved(file=None, **flags):
        flags = {key.replace("__", "."): value for key, value in flags.items()}
        file = {"backbone.name": "somdst"} | flatten(file or {})
        return flatten(make_plan(file, flags, Registry(registry.entries())).config())

    return resolved


def parts(config):
    return [config[key] for key in ("memory.name", "replay", "distill.names", "regularizer.names")]


KPN = ["efd", "cpd", "dfd", "gpd"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, ["multiproto", True, KPN, []]),
        ({"method": "finetune"}, ["none", False, [], []]),
        ({"memory": "kmeans"}, ["kmeans", True, [], []]),
        ({"memory": "kmeans", "replay": False}, ["kmeans", False, [], []]),
        ({"distill": "lwf"}, ["none", False, ["lwf"], []]),
        ({"memory": "random", "regularizer": "gem"}, ["random", False, [], ["gem"]]),
        ({"method": "gem", "memory": "icarl"}, ["icarl", False, [], ["gem"]]),
        ({"method": "gem", "replay": True}, ["random", True, [], ["gem"]]),
        ({"method": "kpn", "regularizer": "ewc"}, ["multiproto", True, KPN, ["ewc"]]),
        ({"method": "kpn", "distill": "efd"}, ["multiproto", True, ["efd"], []]),
        ({"method": "kpn", "distill": "none", "memory": "none"}, ["none", False, [], []]),
    ],
)
def test_how_methods_and_components_compose(resolve, flags, expected):
    assert parts(resolve(**flags)) == expected


def test_later_settings_win(resolve):
    assert resolve(benchmark="toy")["lr"] == 2e-4
    assert resolve()["lr"] not in (2e-4, 5e-5)
    assert resolve(preset="paper")["lr"] == 5e-5
    assert resolve({"lr": 0.5}, preset="paper")["lr"] == 0.5
    assert resolve({"lr": 0.5, "preset": "paper"}, lr=1)["lr"] == 1


def test_the_paper_preset_is_kpns(resolve):
    expected = {
        "backbone.encoder": "bert-base-uncased",
        "backbone.dropout": 0.1,
        "backbone.teacher_forcing": 0.5,
        "backbone.max_length": 256,
        "backbone.max_value_tokens": 12,
        "backbone.named_slot_tokens": False,
        "batch_size": 4,
        "epochs": 30,
        "lr": 5e-5,
        "fresh_lr_factor": 1,
        "memory_size": 50,
        "replay_share": 0,
        "replay_order": "shuffled",
        "schedule": "constant",
        "warmup": 0,
        "clip": 0,
        "protocol.selection": "seen",
        "distill.efd.weight": 0.2,
        "distill.dfd.weight": 0.2,
        "distill.cpd.weight": 0.1,
        "distill.cpd.temperature": 2,
        "distill.gpd.weight": 0.1,
    }
    config = resolve(preset="paper")
    assert {key: config[key] for key in expected} == expected


def test_the_paper_preset_follows_kpns_program_on_sgd(resolve, toy_data):
    config = resolve(preset="paper", benchmark="sgd")
    assert (config["batch_size"], config["replay_order"]) == (3, "last")


def test_a_flag_replaces_a_component_of_a_saved_configuration_whole(resolve):
    saved = resolve(method="emar", distill="efd", memory__herding=False)
    assert resolve(saved) == saved
    assert parts(resolve(saved, method="gem")) == ["random", False, [], ["gem"]]
    assert "backbone.encoder" not in resolve(saved, backbone="trade")
    assert resolve(saved, memory="icarl")["memory.herding"] is False


def test_objects_equal_names_with_options(resolve):
    by_name = resolve(
        memory="icarl", memory__herding=False, distill="efd,cpd", distill__efd__weight=3
    )
    assert (
        resolve(memory=ICaRL(herding=False), distill=[EncoderFeatures(weight=3), "cpd"]) == by_name
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"method": "kpm"}, "Unknown method 'kpm'. Did you mean 'kpn'"),
        ({"distill": "efd,cpdd"}, "Did you mean 'cpd'"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"backbone__dropuot": 0}, "Did you mean 'dropout'"),
        ({"tasks": "hotell"}, "Did you mean 'hotel'"),
        ({"tasks": "taxi,taxi"}, "listed twice"),
        ({"epochs": 2.5}, "'epochs' must be a whole number"),
        ({"epochs": 0}, "'epochs' must be >= 1"),
        ({"lr": float("nan")}, "'lr' must be a number"),
        ({"replay": "false"}, "true or false"),
        ({"protocol__scope": "some"}, "all or given"),
        ({"method": "finetune", "replay": True}, "nothing to replay"),
        ({"regularizer": "gem"}, "'gem' needs a memory"),
        ({"method": "emar", "memory_size": 0}, "'emar' needs a memory"),
        ({"method": "emr", "distill__efd__weight": 1}, "does not use 'efd'"),
        ({"method": "finetune", "memory__herding": True}, "has no memory"),
        ({"backbone": "toy", "preset": "paper"}, "is for somdst and trade"),
        ({"benchmark": "sgd"}, "Give --data"),
        ({"benchmark": "demo", "data": "x"}, "takes no --data"),
    ],
)
def test_bad_settings_are_named(resolve, flags, message):
    with pytest.raises(InputError, match=message):
        resolve(**flags)


def test_a_config_file_as_windows_saves_it():
    Path("c.toml").write_bytes(b'\xef\xbb\xbfmethod = "emr"\r\n[backbone]\r\ndropout = 0\r\n')
    assert read_layer(Path("c.toml")) == {"method.name": "emr", "backbone.dropout": 0}
