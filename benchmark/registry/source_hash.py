"""The identity of a component's code and inputs. A stored run is reused only while this is unchanged."""

from __future__ import annotations

import sys
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from graphtextack.benchmark.encoders.model_revision import ModelRevision, hash_directory
from graphtextack.benchmark.registry import source_files
from graphtextack.benchmark.registry.code_hash import hash_source_file
from graphtextack.benchmark.registry.external_inputs import NETWORK, SUBPROCESS, get_observed_inputs
from graphtextack.benchmark.registry.modified_constants import find_modified_constant
from graphtextack.benchmark.registry.package_hash import hash_packages
from graphtextack.benchmark.registry.static_inputs import StaticInputs
from graphtextack.benchmark.runtime.hashing import compute_hash, hash_file
from graphtextack.benchmark.runtime.versions import NUMERICAL_LIBRARIES, get_release_numbers

if TYPE_CHECKING:
    from graphtextack.benchmark.contracts.component import Component

# Patterns relative to the harness's directory. The rest of it loads data, which is hashed separately, or plans,
# executes, stores and checks runs.
RESULT_AFFECTING_FILES = (
    "runtime/global_settings.py",
    "runtime/hardware.py",
    "runtime/jit.py",
    "runtime/seeding.py",
    "graphs/*.py",
    "nn/*.py",
    "encoders/encoder.py",
    "encoders/language_model.py",
    "encoders/prefixes.py",
    "encoders/sentence_model.py",
    "contracts/*.py",
    "oracle/**/*.py",
    # Every defended run has the accuracy of `mlp` as its reference.
    "targets/gcn.py",
    "targets/mlp.py",
    "scoring/*.py",
)

_DECLARATION_HINT = "to have them reused, return its inputs from `input_files()`"


@dataclass(frozen=True)
class Identity:
    """A hash of a component's code and declared inputs, and what is needed to check that it has no others.

    Attributes:
        source_hash: The hash of the code, the declared inputs and the library versions.
        single_use_hash: A random value. It replaces `source_hash` once the component is found to depend on
            something that `source_hash` does not cover, so that its runs are never reused.
        static_reason: Why the runs cannot be reused, if that is known before any run.
        source_files: The resolved paths of the component's code.
        declared_paths: The files and directories that the component may read.
        may_download: Whether it may use the network, to download its pretrained models.
        is_user_code: Whether it is not built in.
        is_python_object: Whether it is user code that was passed as a class or an instance, and not by name.
    """

    source_hash: str
    single_use_hash: str
    static_reason: str | None = None
    source_files: frozenset[Path] = frozenset()
    declared_paths: tuple[Path, ...] = ()
    may_download: bool = False
    is_user_code: bool = False
    is_python_object: bool = False

    def get_current_hash(self) -> str:
        """Return `source_hash` if the component's runs can be reused, and else `single_use_hash`."""
        return self.source_hash if self.find_single_use_reason() is None else self.single_use_hash

    def find_single_use_reason(self) -> str | None:
        """Return why the component's runs cannot be reused, given what it has done in this process."""
        if self.static_reason:
            return self.static_reason
        for external_input in sorted(get_observed_inputs(self.source_files), key=str):
            if isinstance(external_input, Path):
                if not self._is_hashed_path(external_input.resolve()):
                    return f"it reads {external_input}; {_DECLARATION_HINT}"
            elif external_input == SUBPROCESS or (external_input == NETWORK and not self.may_download):
                return f"it uses {external_input}"
        return None

    def _is_hashed_path(self, path: Path) -> bool:
        return path in self.source_files or any(map(path.is_relative_to, self.declared_paths))


def identify_component(component: Component) -> Identity:
    """Return the identity of `component`, which is a target, a defense or an attack.

    Raises `DataError` if one of its pretrained models is unavailable.
    """
    single_use_hash = uuid.uuid4().hex
    models = [ModelRevision.from_name(name) for name in component.pretrained()]
    is_created_by_name = source_files.components_created_by_name.get(id(component)) is component
    if component.is_user_code and not is_created_by_name:
        # The calling program can have changed any variable that such an object reads.
        return Identity(
            source_hash=single_use_hash,
            single_use_hash=single_use_hash,
            static_reason="it is an object from Python, and not a name from a plugin file",
            is_user_code=True,
            is_python_object=True,
        )
    files = source_files.find_class_files(type(component))
    static_inputs = StaticInputs.from_files(files.values())
    input_paths = _resolve_input_files(component)
    packages = set(static_inputs.packages)
    if component.extra:
        packages.add(component.extra)
    source_hash = compute_hash(
        hash_harness(),
        *sorted(map(hash_source_file, files.values())),
        [model.revision for model in models],
        list(map(_hash_input, input_paths or ())),
        static_inputs.environment,
        hash_packages(packages),
    )
    return Identity(
        source_hash=source_hash,
        single_use_hash=single_use_hash,
        static_reason=_find_static_reason(
            component, files, static_inputs, declares_inputs=input_paths is not None
        ),
        source_files=frozenset(files.values()),
        declared_paths=(*(input_paths or ()), *_list_model_directories(models)),
        may_download=bool(models),
        is_user_code=component.is_user_code,
    )


@cache
def hash_harness() -> str:
    """Return a hash of the result-affecting code and of the versions of Python and the numerical libraries."""
    harness_directory = Path(__file__).parents[1]
    paths = [
        path
        for pattern in RESULT_AFFECTING_FILES
        for path in sorted(harness_directory.glob(pattern), key=Path.as_posix)
    ]
    versions = get_release_numbers(NUMERICAL_LIBRARIES)
    return compute_hash(*map(hash_source_file, paths), sys.version_info[:2], versions)


def _resolve_input_files(component: Component) -> list[Path] | None:
    """Return the resolved paths that `component` declares as its inputs, or None if it declares nothing."""
    input_files = component.input_files()
    if input_files is None:
        return None
    if isinstance(input_files, str | Path):
        input_files = [input_files]
    return [Path(path).expanduser().resolve() for path in input_files]


def _find_static_reason(
    component: Component, files: dict[str, Path], static_inputs: StaticInputs, *, declares_inputs: bool
) -> str | None:
    """Return why the runs of `component`, whose source is `files`, cannot be reused, if that is evident now."""
    if reason := source_files.find_edited_file(files) or find_modified_constant(files):
        return reason
    is_built_in_adapter = component.extra is not None and not component.is_user_code
    if static_inputs.unobservable_uses and not declares_inputs and not is_built_in_adapter:
        return f"it {static_inputs.unobservable_uses[0]}; {_DECLARATION_HINT}"
    return None


def _hash_input(path: Path) -> str | None:
    """Return a hash of the file or directory at `path`, or None if there is neither."""
    if path.is_dir():
        return hash_directory(path)
    return hash_file(path) if path.is_file() else None


def _list_model_directories(models: list[ModelRevision]) -> Iterator[Path]:
    """Yield the directories that loading `models` reads: the model's, or else Hugging Face's caches."""
    for model in models:
        if model.is_directory:
            yield Path(model.name).resolve()
        else:
            from huggingface_hub import constants

            yield Path(constants.HF_HOME).resolve()
            yield Path(constants.HF_HUB_CACHE).resolve()
