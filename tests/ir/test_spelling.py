"""Strings are spelled and read as LLVM does it."""

import pytest

from passmgr.ir.basics.spelling import quote, unquote_bytes


def test_every_byte_comes_back():
    data = bytes(range(256))
    assert unquote_bytes(quote(data)) == data


def test_only_what_is_not_printable_is_escaped():
    assert quote(b'a ~"\\\n\x7f\xff') == r'"a ~\22\5C\0A\7F\FF"'


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (r"\41\6a", b"Aj"),
        (r"\\41", b"\\41"),
        (r"\\\41", b"\\A"),
        (r"\5C41", b"\\41"),
        (r"\n\x41\4", b"\\n\\x41\\4"),
        ("a\\", b"a\\"),
        ("é\n\udcff\\00", b"\xc3\xa9\n\xff\0"),
    ],
)
def test_a_backslash_escapes_only_itself_or_two_digits(text, data):
    assert unquote_bytes(f'"{text}"') == data
