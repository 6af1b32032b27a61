"""The Redis keys that retune a running topology."""

from collections.abc import Mapping
from typing import Any

from stormtree.base.errors import StormtreeError
from stormtree.base.settings import BaseSettings

from .models import TRAINING, StoredModel

# Each setting has a `value`, the `key` that gave it (None if no key did), and perhaps an `error`.
Tuning = dict[str, dict[str, Any]]


def created_tuning(model: StoredModel) -> Tuning:
    return _untuned(model.settings)


def read_tuning(model: StoredModel, last: Tuning) -> Tuning:
    """The settings that the keys ask for. Where a key's value is bad, the `last` one stays."""
    return _read(model, model.settings, last)


def read_serving_tuning(model: StoredModel, last: Tuning) -> Tuning:
    return _read(model, model.serving, last)


def values_of(tuning: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {name: setting["value"] for name, setting in tuning.items()}


def class_weights_of(model: StoredModel) -> str:
    tuning = model.record(TRAINING).get("tuning") or created_tuning(model)
    return values_of(tuning).get("classweights", "")


def changes_between(old: Tuning, new: Tuning, row: int) -> list[dict[str, Any]]:
    return [
        {"row": row, "setting": name, "value": setting["value"], "key": setting["key"]}
        for name, setting in new.items()
        if setting["value"] != old.get(name, setting)["value"]
    ]


def retuning_event(change: Mapping[str, Any]) -> dict[str, Any]:
    value = "not set" if change["value"] in (None, "") else change["value"]
    source = f"from the key {change['key']}" if change["key"] else "as the model was created"
    text = f"{change['setting']} is now {value}, {source}"
    return {"row": change["row"], "kind": "retuning", "text": text}


def _untuned(settings: BaseSettings) -> Tuning:
    return {name: {"value": value, "key": None} for name, value in settings.to_json().items()}


def _read(model: StoredModel, settings: BaseSettings, last: Tuning) -> Tuning:
    keys = [key for name in settings.LIVE for key in (model.key(name), name)]
    texts = dict(zip(keys, model.client.mget(keys) if keys else [], strict=True))
    tuning = _untuned(settings)
    for name in settings.LIVE:
        key = next((key for key in (model.key(name), name) if texts[key] is not None), None)
        if key is not None:
            try:
                value = settings.parse(name, texts[key].decode(errors="replace"))
                tuning[name] = {"value": value, "key": key}
            except StormtreeError as error:
                tuning[name] = last.get(name, tuning[name]) | {"error": f"key {key}: {error}"}
    return tuning
