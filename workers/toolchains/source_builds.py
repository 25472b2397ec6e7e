"""Builds runtimes from the administrator's source tree, once for each revision, toolchain and set of options."""

import dataclasses
import functools
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgeweb.common.findings import problem
from workers.cache.entries import digest, remove_tree
from workers.host import commands
from workers.host.context import Context
from workers.host.locks import using_processors
from workers.toolchains import cmake
from workers.toolchains.base import Toolchain
from workers.toolkits.base import Toolkit
from workers.toolkits.supplied import fingerprint, mentions

_GIT_SECONDS = 120


@dataclass(frozen=True, kw_only=True)
class SourceBuild(Toolkit):
    """A runtime built from a copy of a source tree. ExecuTorch writes into its tree, and requires its folder's name."""

    name: str
    tree: Path
    copy_name: str
    project: cmake.Project  # Its source is relative to the tree.
    toolchain: Toolchain
    # What to keep: from a path or a pattern in the folder that holds the copy, build/ and install/, to the toolkit's.
    products: Mapping[str, str]
    proofs: Mapping[str, str] = field(default_factory=dict)  # Text that a product has if the options took effect.
    additions: Mapping[str, Path] = field(default_factory=dict)  # Files to put in the copy.
    reads: Sequence[Path] = ()  # Other files of the administrator's that decide the result.
    tools: Sequence[Toolkit] = ()

    @property
    def needs(self) -> Sequence[Toolkit]:
        return [*self.tools, cmake.TOOLS]

    @functools.cached_property
    def revision(self) -> str:
        return revision_of(self.tree)

    def pins(self) -> object:
        inputs = fingerprint([*self.additions.values(), *self.reads])
        return [self.revision, self.toolchain.key, self.project.options, self.project.target, self.products, inputs]

    def install(self, folder: Path, context: Context) -> None:
        work = folder / "work"
        context.log(f"Copying {self.tree}, at revision {self.revision}")
        self._copy(work / self.copy_name, context)
        project = dataclasses.replace(self.project, source=work / self.copy_name / self.project.source)
        with using_processors(context):
            project.build(self.toolchain, work, context)
        for product, place in self.products.items():
            self._keep(product, sorted(work.glob(product)), folder / place)
        remove_tree(work)

    def _keep(self, product: str, found: list[Path], place: Path) -> None:
        what, proof = self.project.what, self.proofs.get(product)
        if not found:
            raise problem("build-failed", "setup", f"Building {what} made no {product}.", self.project.fix)
        if proof and not any(mentions(path, proof) for path in found):
            raise problem("build-failed", "setup", f"{what} was built, but {product} lacks {proof}.", self.project.fix)
        for path in found:
            if path.is_dir():
                shutil.copytree(path, place, dirs_exist_ok=True)
            else:
                shutil.copyfile(path, place / path.name if "*" in product else place)

    def _copy(self, copy: Path, context: Context) -> None:
        """Copies the source tree, and makes each file writable, since the tree may be read-only."""
        copy.mkdir(parents=True)
        for path in _sources_in(self.tree):
            context.check()
            destination = copy / path.relative_to(self.tree)
            destination.parent.mkdir(parents=True, exist_ok=True)
            if path.is_symlink():
                target = path.resolve()
                destination.symlink_to(
                    copy / target.relative_to(self.tree) if target.is_relative_to(self.tree) else target
                )
            elif path.is_file():
                shutil.copyfile(path, destination)
                destination.chmod(path.stat().st_mode | 0o600)
        for name, source in self.additions.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).unlink(missing_ok=True)
            shutil.copyfile(source, copy / name)


def revision_of(tree: Path) -> str:
    """Identifies a source tree: its commit and a hash of any changes or, without git, of file sizes and times."""

    def git(*arguments: str) -> str | None:
        return commands.output_of(["git", "--no-optional-locks", "-C", tree, *arguments], timeout=_GIT_SECONDS)

    commit = git("rev-parse", "HEAD") if (tree / ".git").exists() else None
    # A submodule that was not checked out shows in no diff.
    changes = [git("diff", "HEAD", "--submodule=diff"), git("submodule", "status", "--recursive")] if commit else [None]
    if commit is None or None in changes:
        return f"files-{digest(fingerprint(_sources_in(tree)))[:12]}"
    added = fingerprint(tree / name for name in (git("ls-files", "--others", "--exclude-standard") or "").splitlines())
    unsettled = [line for line in (changes[1] or "").splitlines() if not line.startswith(" ")]
    edits = [changes[0], unsettled, added]
    return commit[:12] + (f"+{digest(edits)[:8]}" if any(edits) else "")


def _sources_in(tree: Path) -> Iterator[Path]:
    """Its files and links, without git's, and without any build or Python environment that lies in it."""
    for parent, folders, files in os.walk(tree):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = sorted(name for name in folders if name not in links and _is_source(Path(parent, name)))
        yield from (Path(parent, name) for name in sorted([*files, *links]) if name != ".git")


def _is_source(folder: Path) -> bool:
    made = any((folder / mark).exists() for mark in ("CMakeCache.txt", "pyvenv.cfg"))
    return not made and folder.name not in (".git", "__pycache__")
