"""Reads a labelling tool's XML file, with errors that name the file."""

from pathlib import Path
from xml.etree import ElementTree

from mmhand.annotations.records import NotAnnotations
from mmhand.errors import InputError

MAX_XML_BYTES = 2**28


class _WithoutEntities(ElementTree.TreeBuilder):
    def doctype(self, *declaration: str) -> None:
        raise ElementTree.ParseError("it declares a DOCTYPE, which that tool never does")


def read_xml(path: Path, kind: str, root_tag: str) -> ElementTree.Element:
    """`kind` is what messages call such a file, as in "an ELAN file"."""
    try:
        if path.stat().st_size > MAX_XML_BYTES:
            raise InputError(f"{path}: is past the limit of {MAX_XML_BYTES} bytes")
        root = ElementTree.parse(path, ElementTree.XMLParser(target=_WithoutEntities())).getroot()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ElementTree.ParseError, LookupError) as error:
        raise InputError(f"{path}: not {kind}: {error}") from None
    if root.tag != root_tag:
        raise NotAnnotations(f"{path}: not {kind}: it starts with <{root.tag}>")
    return root
