"""A registered Protobuf schema and its imports, as descriptors.

A registry gives a schema as a descriptor in base64 or, if it cannot, as the text of a .proto file.
"""

import base64
import importlib
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool

from .contract import Source

_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_COMMENT = re.compile(r"""("(?:[^"\\\n]|\\.)*+")|//[^\n]*+|/\*.*?\*/""", re.DOTALL)
_IMPORT = re.compile(r"""\bimport\s*(?:public|weak|option)?\s*["']([^"'\n]+)["']""")
_GOOGLE = re.compile(r"google/(protobuf|type|api|rpc)/\w+\.proto")
_OWN_NAME = "stormtree-registered.proto"
_COMPILE_SECONDS = 60
# Registries know these two files by heart, so a schema imports them without a reference.
_CONFLUENT = {
    "confluent/type/decimal.proto": """
        syntax = "proto3"; package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }""",
    "confluent/meta.proto": """
        syntax = "proto3"; package confluent; import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
    """
    + "".join(
        f"extend google.protobuf.{place}Options {{ Meta {name}_meta = 1088; }}"
        for place, name in [
            *((place, place.lower()) for place in ("File", "Message", "Field", "Enum")),
            ("EnumValue", "enum_value"),
        ]
    ),
}


def load(source: Source) -> list[tuple[Any, Any]]:
    """The file's messages in their order: each as a descriptor, and as the file declares it."""
    files: dict[str, Any] = {}
    own = _add(_OWN_NAME, {**_CONFLUENT, **source.references, _OWN_NAME: source.text}, files)
    pool = descriptor_pool.DescriptorPool()
    for file in files.values():
        pool.Add(file)
    messages = pool.FindFileByName(_OWN_NAME).message_types_by_name
    return [(messages[message.name], message) for message in own.message_type]


def _add(name: str, texts: dict[str, str], files: dict[str, Any]) -> Any:
    """Add a file after its imports. One that nobody has is taken for empty, as it may be unused."""
    file, text = descriptor_pb2.FileDescriptorProto(), texts.get(name, "").strip()
    if _GOOGLE.fullmatch(name):
        with suppress(ImportError):
            module = importlib.import_module(name.replace("/", ".").removesuffix(".proto") + "_pb2")
            module.DESCRIPTOR.CopyToProto(file)
            text = ""
    if _BASE64.fullmatch(text):
        file.ParseFromString(base64.b64decode(text))
        text = ""
    for needed in _IMPORT.findall(_COMMENT.sub(r"\1", text)) if text else file.dependency:
        if needed not in files:
            _add(needed, texts, files)
    file = files[name] = _compile(text, files) if text else file
    file.name = name
    return file


def _compile(text: str, imports: dict[str, Any]) -> Any:
    """protoc prints and may exit, so it runs apart. It sees no file but those given here."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, _OWN_NAME).write_text(text, "utf-8")
        given = descriptor_pb2.FileDescriptorSet(file=imports.values())
        Path(folder, "imports").write_bytes(given.SerializeToString())
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--descriptor_set_in=imports"]
        result = subprocess.run(
            [*command, "-ocompiled", _OWN_NAME],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_COMPILE_SECONDS,
        )
        if result.returncode:
            printed = result.stderr.decode(errors="replace")
            raise ValueError("; ".join(re.findall(f"{_OWN_NAME}:(\\d.*)", printed)) or printed)
        compiled = Path(folder, "compiled").read_bytes()
    return descriptor_pb2.FileDescriptorSet.FromString(compiled).file[0]
