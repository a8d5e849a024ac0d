"""What each build system reads. Only identifiers and checked file names get into these files."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence

from motevm.device.export.header import Model
from motevm.device.export.templates import filled

_VERSION = "1.0.0"
_LONGEST_NAME = 60  # Arduino takes 63 characters


def manifest_files(
    models: Sequence[Model], sources: Iterable[str], processor: str, arena_bytes: int
) -> dict[str, str]:
    names, headers = [model.name for model in models], [model.header for model in models]
    library = "_".join(["mote", *names])[:_LONGEST_NAME].rstrip("_")
    summary = f"Neural networks exported by motevm, for {processor}."
    arduino = {
        "name": library,
        "version": _VERSION,
        "author": "mote export",
        "maintainer": "mote export",
        "sentence": summary,
        "paragraph": f"Models: {', '.join(names)}.",
        "category": "Data Processing",
        "url": "",
        "architectures": "*",
        "includes": ",".join(headers),
    }
    platformio = {
        "name": library,
        "version": _VERSION,
        "description": summary,
        "keywords": ["motevm", "tinyml"],
        "frameworks": "*",
        "platforms": "*",
        "headers": headers,
        "build": {"srcDir": "src", "includeDir": "src", "flags": ["-fno-lto"]},
    }
    listed = (f'    "${{CMAKE_CURRENT_LIST_DIR}}/{path}"' for path in sorted(sources))
    rows = (
        f"| {m.name} | `{m.header}` | {len(m.image.data):,} | {m.image.arena_bytes:,} |"
        for m in models
    )
    return {
        "CMakeLists.txt": filled("CMakeLists.txt"),
        "sources.cmake": filled("sources.cmake", sources="\n".join(listed)),
        "library.properties": "".join(f"{key}={value}\n" for key, value in arduino.items()),
        "library.json": json.dumps(platformio, indent=2) + "\n",
        "idf_component.yml": f'version: "{_VERSION}"\ndescription: "{summary}"\n',
        "zephyr/module.yml": f"name: {library}\nbuild:\n  cmake: zephyr\n",
        "zephyr/CMakeLists.txt": filled("zephyr.cmake"),
        "README.md": filled(
            "README.md",
            title=library,
            processor=processor,
            rows="\n".join(rows),
            arena_bytes=f"{arena_bytes:,}",
        ),
    }
