"""Archives, as bytes."""

import io
import tarfile
import zipfile

MAC_LITTER = {"__MACOSX/folder/._model.onnx": b"\x00\x05\x16\x07", "folder/.DS_Store": b"\0\0\0\1Bud1"}


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(members, compression=""):
    """A member whose content is text is a symbolic link to that path."""
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(data, str):
                entry.type, entry.linkname, data = tarfile.SYMTYPE, data, b""
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()


def written(folder, files):
    """Returns the paths."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return [folder / name for name in files]
