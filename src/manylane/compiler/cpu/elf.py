"""Turns a self-contained x86-64 object into a shared object, without starting a linker.

Most kernels are code, constants and a table of two addresses, and starting lld costs a fifth of
their build. Whatever else an object has, such as undefined symbols or debug information, is left
to lld. The layout follows the System V ABI and its AMD64 supplement.
"""

from dataclasses import dataclass, field
from struct import Struct, pack
from typing import NamedTuple

_HEADER = Struct("<16sHHIQQQIHHHHHH")
_SEGMENT = Struct("<IIQQQQQQ")
_SECTION = Struct("<IIQQQQIIQQ")
_SYMBOL = Struct("<IBBHQQ")
_RELOCATION = Struct("<QIIq")
_DYNAMIC = Struct("<qQ")

_SHARED_OBJECT, _X86_64, _PAGE = 3, 62, 4096
_PROGBITS, _SYMTAB, _STRTAB, _RELA, _HASH, _DYNAMIC_TABLE, _DYNSYM = 1, 2, 3, 4, 5, 6, 11
_WRITE, _ALLOC, _EXECUTE = 1, 2, 4
_ABSOLUTE, _PC32, _PLT32, _RELATIVE = 1, 2, 4, 8
_FILE_SYMBOL = 4
_LOAD_SEGMENT, _DYNAMIC_SEGMENT, _STACK_SEGMENT = 1, 2, 0x6474E551
_SEGMENT_COUNT = 5

# By the flags of sections, in the order of their addresses: the permissions of their segment.
_PERMISSIONS = {_ALLOC: 4, _ALLOC | _EXECUTE: 5, _ALLOC | _WRITE: 6}
_MERGED = (".rodata", ".text", ".data.rel.ro")
_DROPPED = ("", ".strtab", ".symtab", ".comment", ".note.GNU-stack")


class NeedsLinkerError(Exception):
    """The object has something that only a full linker handles."""


class _Symbol(NamedTuple):
    name: int
    kind: int
    visibility: int
    section: int
    value: int
    size: int


@dataclass
class _Section:
    type: int
    flags: int = 0
    alignment: int = 8
    link: str = ""
    entry_size: int = 0
    info: int = 0
    data: bytearray = field(default_factory=bytearray)
    offset: int = 0
    address: int = 0


def make_shared(code: bytes) -> bytes:
    """Return a shared object that exports an object's global symbols, or raise NeedsLinkerError."""
    return _Image(code).to_bytes()


class _Image:
    """The sections of the result, and where each of the object's has gone in them."""

    def __init__(self, code: bytes) -> None:
        self.sections = {
            "": _Section(0, alignment=1),
            ".dynsym": _Section(_DYNSYM, _ALLOC, 8, ".dynstr", _SYMBOL.size, info=1),
            ".hash": _Section(_HASH, _ALLOC, 4, ".dynsym", 4),
            ".dynstr": _Section(_STRTAB, _ALLOC),
            ".rela.dyn": _Section(_RELA, _ALLOC, 8, ".dynsym", _RELOCATION.size),
            ".rodata": _Section(_PROGBITS, _ALLOC),
            ".text": _Section(_PROGBITS, _ALLOC | _EXECUTE),
            ".data.rel.ro": _Section(_PROGBITS, _ALLOC | _WRITE),
            ".dynamic": _Section(_DYNAMIC_TABLE, _ALLOC | _WRITE, 8, ".dynstr", _DYNAMIC.size),
            ".symtab": _Section(_SYMTAB, 0, 8, ".dynstr", _SYMBOL.size),
            ".shstrtab": _Section(_STRTAB),
        }
        self.places: dict[int, tuple[str, int]] = {}
        self.symbols: list[_Symbol] = []
        self.relocations: list[tuple[int, int, int, int, int]] = []
        self._read(code)
        # The tables hold addresses, and addresses follow from the sizes of the tables.
        self._write_tables()
        self._lay_out()
        self._write_tables()

    def _read(self, code: bytes) -> None:
        self.identity, _, machine, _, _, _, start, *_, count, names_at = _HEADER.unpack_from(code)
        if machine != _X86_64 or not count:
            raise NeedsLinkerError
        headers = list(_SECTION.iter_unpack(code[start : start + count * _SECTION.size]))
        contents = [code[offset : offset + size] for _, _, _, _, offset, size, *_ in headers]
        names = contents[names_at]
        for index, (name_at, type, *_, link, info, alignment, _) in enumerate(headers):
            name, data = names[name_at : names.index(0, name_at)].decode(), contents[index]
            if type == _SYMTAB:
                self.symbols = list(map(_Symbol._make, _SYMBOL.iter_unpack(data)))
                self.sections[".dynstr"].data += contents[link]
            elif type == _RELA:
                self.relocations += ((info, *each) for each in _RELOCATION.iter_unpack(data))
            elif name not in _DROPPED:
                self.places[index] = self._merge(name, data, max(alignment, 1))
        if any(s.section not in self.places and s.kind != _FILE_SYMBOL for s in self.symbols[1:]):
            raise NeedsLinkerError

    def _merge(self, name: str, data: bytes, alignment: int) -> tuple[str, int]:
        whole = next((each for each in _MERGED if name.startswith(each)), None)
        if not whole or alignment > _PAGE:
            raise NeedsLinkerError
        section = self.sections[whole]
        section.alignment = max(section.alignment, alignment)
        section.data += bytes(-len(section.data) % alignment) + data
        return whole, len(section.data) - len(data)

    def _lay_out(self) -> None:
        """Pack the file tightly, but give each segment pages of its own in memory."""
        offset = _HEADER.size + _SEGMENT_COUNT * _SEGMENT.size
        for section in list(self.sections.values())[1:]:
            section.offset = offset + -offset % section.alignment
            if section.flags:
                section.address = section.offset + _PAGE * list(_PERMISSIONS).index(section.flags)
            offset = section.offset + len(section.data)

    def _address(self, index: int, offset: int) -> int:
        name, start = self.places[index]
        return self.sections[name].address + start + offset

    def _write_tables(self) -> None:
        sections = self.sections
        placed = [symbol for symbol in self.symbols if symbol.size]  # Not labels or sections.
        entries = [self._entry(symbol) for symbol in placed]
        local_count = sum(symbol.kind >> 4 == 0 for symbol in placed)  # These come first.
        exported = len(entries) - local_count
        null = bytes(_SYMBOL.size)
        sections[".symtab"].info = 1 + local_count
        sections[".symtab"].data[:] = b"".join([null, *entries])
        sections[".dynsym"].data[:] = b"".join([null, *entries[local_count:]])
        # One bucket, whose chain runs from the last symbol to the first.
        words = 1, exported + 1, exported, 0, *range(exported)
        sections[".hash"].data[:] = pack(f"<{len(words)}I", *words)
        sections[".rela.dyn"].data[:] = b"".join(self._relocate(*each) for each in self.relocations)
        sections[".shstrtab"].data[:] = "".join(f"{name}\0" for name in sections).encode()
        tags = {
            4: sections[".hash"].address,  # DT_HASH
            5: sections[".dynstr"].address,  # DT_STRTAB
            6: sections[".dynsym"].address,  # DT_SYMTAB
            7: sections[".rela.dyn"].address,  # DT_RELA
            8: len(sections[".rela.dyn"].data),  # DT_RELASZ
            9: _RELOCATION.size,  # DT_RELAENT
            10: len(sections[".dynstr"].data),  # DT_STRSZ
            11: _SYMBOL.size,  # DT_SYMENT
            0: 0,  # DT_NULL
        }
        sections[".dynamic"].data[:] = b"".join(_DYNAMIC.pack(*each) for each in tags.items())

    def _entry(self, symbol: _Symbol) -> bytes:
        number = list(self.sections).index(self.places[symbol.section][0])
        address = self._address(symbol.section, symbol.value)
        return _SYMBOL.pack(*symbol._replace(section=number, value=address))

    def _relocate(self, index: int, offset: int, type: int, number: int, addend: int) -> bytes:
        """Fill in a distance, or return the entry that has the loader fill in an address."""
        symbol = self.symbols[number]
        if index not in self.places or symbol.section not in self.places:
            raise NeedsLinkerError
        name, start = self.places[index]
        section, here = self.sections[name], self._address(index, offset)
        target = self._address(symbol.section, symbol.value) + addend
        if type == _ABSOLUTE and section.flags & _WRITE:
            return _RELOCATION.pack(here, _RELATIVE, 0, target)
        if type not in (_PC32, _PLT32) or not -(1 << 31) <= target - here < 1 << 31:
            raise NeedsLinkerError
        section.data[start + offset : start + offset + 4] = pack("<i", target - here)
        return b""

    def _segments(self) -> bytes:
        def segment(type: int, permissions: int, offset: int, last: _Section) -> bytes:
            address, size = (
                last.address - last.offset + offset,
                last.offset + len(last.data) - offset,
            )
            return _SEGMENT.pack(type, permissions, offset, address, address, size, size, _PAGE)

        table = b""
        for flags, permissions in _PERMISSIONS.items():
            members = [section for section in self.sections.values() if section.flags == flags]
            start = members[0].offset if table else 0  # The first also maps the file's headers.
            table += segment(_LOAD_SEGMENT, permissions, start, members[-1])
        dynamic, writable = self.sections[".dynamic"], _PERMISSIONS[_ALLOC | _WRITE]
        table += segment(_DYNAMIC_SEGMENT, writable, dynamic.offset, dynamic)
        return table + segment(_STACK_SEGMENT, writable, 0, self.sections[""])

    def to_bytes(self) -> bytes:
        names = list(self.sections)
        image = bytearray(_HEADER.size) + self._segments()
        headers, name_at = [bytes(_SECTION.size)], 1
        for name, each in list(self.sections.items())[1:]:
            image += bytes(each.offset - len(image)) + each.data
            place = each.address, each.offset, len(each.data)
            rest = names.index(each.link), each.info, each.alignment, each.entry_size
            headers.append(_SECTION.pack(name_at, each.type, each.flags, *place, *rest))
            name_at += len(name) + 1
        image += bytes(-len(image) % 8)
        kind = self.identity, _SHARED_OBJECT, _X86_64, 1
        starts = 0, _HEADER.size, len(image)
        sizes = _HEADER.size, _SEGMENT.size, _SEGMENT_COUNT, _SECTION.size, len(names)
        _HEADER.pack_into(image, 0, *kind, *starts, 0, *sizes, names.index(".shstrtab"))
        return b"".join([image, *headers])
