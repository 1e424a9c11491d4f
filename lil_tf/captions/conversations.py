"""Chats about a photo, as vision-language models are trained on."""

from typing import Any

_ANSWERERS = ("gpt", "assistant", "model", "bot", "ai")


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and any(map(_speaker, value))


def answers(turns: list[Any]) -> list[str]:
    said = (_parts(turn) for turn in turns if _speaker(turn) in _ANSWERERS)
    return [" ".join(str(p.get("text") or "") for p in own).replace("<image>", "") for own in said]


def photos_shown(value: Any) -> list[Any]:
    """Some formats put the photo among the parts of a message."""
    parts = [p for turn in value if _speaker(turn) for p in _parts(turn)]
    found = (p[key] for p in parts for key in ("image", "image_url", "url", "path") if p.get(key))
    return [photo.get("url") if isinstance(photo, dict) else photo for photo in found]


def _speaker(turn: Any) -> str:
    is_turn = isinstance(turn, dict) and turn.keys() & {"value", "content", "parts"}
    return str(turn.get("from") or turn.get("role") or "").lower() if is_turn else ""


def _parts(turn: dict[str, Any]) -> list[dict[str, Any]]:
    content = turn.get("value", turn.get("content", turn.get("parts")))
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, dict) else {"text": part} for part in parts]
