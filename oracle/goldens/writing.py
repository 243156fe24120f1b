"""Write a golden folder. Replacing manifest.json is the one step that switches from the old set to the new."""

import filecmp
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from tempfile import mkdtemp
from typing import BinaryIO
from zlib import crc32

from msgspec.json import encode

from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.planner import Kernel
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.goldens import manifest
from opgold.oracle.goldens.budget import Omissions, Pair, fit
from opgold.oracle.goldens.manifest import DATA_NAME, MANIFEST, DataFile, SetId
from opgold.oracle.goldens.packing import pack
from opgold.oracle.goldens.reading import read_manifest
from opgold.oracle.goldens.recording import Record, record
from opgold.oracle.running.settings import Settings
from opgold.oracle.running.trial import Trial
from opgold.spec.errors import UsageError

FILE_BYTES = 32 << 20  # A file is closed once it holds this much.
DRAFT = ".opgold-draft-"
CLOSING_BYTES = 100  # Of the manifest, after its cases and besides its files.
LISTING_BYTES = 150  # Of a program's line among the files.


@dataclass
class Written:
    cases: int
    bytes: int
    omissions: Omissions


def _require_replaceable(folder: Path) -> None:
    names = os.listdir(folder)
    if MANIFEST in names:
        try:
            read_manifest(folder)
        except UsageError as error:
            raise UsageError(f"{folder} is not a golden set that can be read, so it is left alone: {error}") from None
        return
    was_killed = any(name.startswith(DRAFT) for name in names)
    for name in sorted(names):
        if not (name.startswith(".") or (was_killed and DATA_NAME.fullmatch(name))):
            raise UsageError(f"{folder} is not a golden set, so it is left alone: it holds {name} and no {MANIFEST}")


def _listed(folder: Path) -> set[str]:
    """The data files that a folder's manifest lists, if it has a whole one."""
    try:
        return set(filter(DATA_NAME.fullmatch, read_manifest(folder).files))
    except UsageError:
        return set()


def _drafts(folder: Path) -> list[Path]:
    def is_draft(path: Path) -> bool:
        is_folder = path.is_dir() and not path.is_symlink()
        return is_folder and all(name == MANIFEST or DATA_NAME.fullmatch(name) for name in os.listdir(path))

    return list(filter(is_draft, folder.glob(f"{DRAFT}*")))


def _switch(folder: Path, draft: Path) -> None:
    """Only files that a manifest lists are replaced or removed: the old set's, or that of a write that was killed."""
    killed = [each for each in _drafts(folder) if each.name != draft.name]
    old = _listed(folder).union(*(_listed(each) - set(os.listdir(each)) for each in killed))
    new = set(os.listdir(draft)) - {MANIFEST}
    for name in sorted(new - old):
        if os.path.lexists(folder / name) and not filecmp.cmp(folder / name, draft / name, shallow=False):
            raise UsageError(f"{folder / name} is not part of the old set, and the new one needs its name")
    for name in [*new, MANIFEST]:
        (draft / name).replace(folder / name)
    for name in old - new:
        (folder / name).unlink(missing_ok=True)
    for each in killed:
        shutil.rmtree(each)


@contextmanager
def _drafting(folder: Path) -> Iterator[Path]:
    """A place for the new set's files, which replace the old set once the block ends."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    _require_replaceable(folder)
    draft = Path(mkdtemp(prefix=DRAFT, dir=folder))
    try:
        yield draft
        _switch(folder, draft)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def _durable(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _filefuls(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch, size = [], 0
    for each in records:
        batch.append(each)
        if (size := size + sum(len(tensor.data) for tensor in each.tensors)) >= FILE_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _opening(needed: int, settings: manifest.Settings) -> bytes:
    return b'{"format":%d,"settings":%s,"cases":[\n' % (needed, encode(settings))


def _write_files(
    draft: Path,
    settings: manifest.Settings,
    batches: Iterable[list[Record]],
    omissions: Omissions,
    programs: dict[str, bytes],
) -> Written:
    files: dict[str, DataFile] = {}
    for name, content in programs.items():
        files[name] = DataFile(len(content), sha256(content).hexdigest(), crc32(content))
        with _durable(draft / name) as file:
            file.write(content)
    set_id, count, needed = SetId(), 0, manifest.INTERVALS_FORMAT
    with _durable(draft / MANIFEST) as text:
        text.write(_opening(needed, settings))
        for batch in batches:
            parts, hashes, entries = pack(batch)
            files[entries[0].file] = hashes
            needed = max(needed, *(each.format for each in batch))
            with _durable(draft / entries[0].file) as file:
                file.writelines(parts)
            for entry in entries:
                if len(line := encode(entry)) > manifest.MOST_CASE_BYTES:
                    raise UsageError(f"{entry.case} is too large for a golden set")
                text.write(b",\n" * bool(count) + line)
                set_id.add(line)
                count += 1
            _require_readable(text.tell())
        listed = b",\n".join(encode(name) + b":" + encode(hashes) for name, hashes in files.items())
        text.write(b'\n],"files":{\n%s\n},"left_out":%d,"id":%s}\n' % (listed, omissions.cases, encode(str(set_id))))
        _require_readable(size := text.tell())
        text.seek(0)
        text.write(_opening(needed, settings))
        return Written(count, size + sum(hashes.bytes for hashes in files.values()), omissions)


def _require_readable(size: int) -> None:
    if size > manifest.MOST_MANIFEST_BYTES:
        raise UsageError(f"the manifest would be larger than {manifest.MOST_MANIFEST_BYTES:,} bytes; split the set")


def _planned(pair: Pair, settings: Settings, invalid: bool) -> list[Recipe]:
    """The cases that `check` runs. Data may make a planned case invalid, or a broken one valid, so they are built."""
    kernel = Kernel(settings.scope.claim(pair[0]))
    recipes = settings.recipes(pair, kernel)
    if not invalid:
        return recipes
    broken = settings.invalid_recipes(pair, kernel)
    valid = [recipe for recipe in recipes if _trial(recipe, settings).call]
    return valid + [recipe for recipe in broken if not _trial(recipe, settings).call]


def _trial(recipe: Recipe, settings: Settings) -> Trial:
    return Trial(build(recipe), settings.profiles)


def write_goldens(
    folder: Path, selection: list[Pair], settings: Settings, *, max_bytes: int | None = None, invalid: bool = False
) -> Written:
    selection = settings.scope.narrowed(selection)
    chosen = manifest.Settings(
        version("opgold"), settings.profiles.name, settings.depth, str(settings.seed), str(settings.shard)
    )
    chosen.named, chosen.digests = sorted(settings.named), settings.digests(selection)
    chosen.programs = {
        name: f"program-{sha256(each.content).hexdigest()[:12]}.safetensors" for name, each in settings.programs.items()
    }
    programs = {file: settings.programs[name].content for name, file in chosen.programs.items()}

    def recorded(recipe: Recipe) -> Record:
        return record(_trial(recipe, settings))

    def batches(groups: Iterable[tuple[Pair, list[Recipe]]]) -> Iterator[list[Record]]:
        for _, recipes in groups:
            records = map(recorded, recipes)
            yield from _filefuls(each for each in records if invalid or each.entry.judge != "refusal")
            settings.progress(1 / len(selection))

    try:
        with _drafting(folder) as draft:
            groups: Iterable[tuple[Pair, list[Recipe]]]
            groups, omissions = ((pair, _planned(pair, settings, invalid)) for pair in selection), Omissions()
            if max_bytes is not None:
                room = max_bytes - len(_opening(manifest.FORMAT, chosen)) - CLOSING_BYTES
                room -= sum(len(content) + LISTING_BYTES for content in programs.values())
                kept, omissions = fit(groups, room, FILE_BYTES, recorded)
                groups = kept.items()
            written = _write_files(draft, chosen, batches(groups), omissions, programs)
            if not written.cases:
                raise UsageError(f"no case fits in {max_bytes:,} bytes" if omissions.cases else "no case is chosen")
    except OSError as error:
        raise UsageError(f"cannot write {folder}: {error.strerror}") from None
    return written
