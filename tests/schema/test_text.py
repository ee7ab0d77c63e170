import pytest

from sandproof_schema.support.text import NotUtf8, decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_byte_order_mark_changes_nothing(encoding):
    assert decode("Zoë\r\n".encode(encoding), strict=True) == "Zoë\r\n"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "utf-32-le"])
def test_wide_text_is_read_only_where_it_is_wanted(encoding):
    assert decode("Zoë".encode(encoding), wide=True) == "Zoë"
    with pytest.raises(NotUtf8, match=f"is {encoding.upper()}, not UTF-8"):
        decode("Zoë".encode(encoding))


def test_a_stray_byte_is_placed_or_replaced():
    content = "\ufeffa\n".encode() + "Zoë".encode("latin-1")
    assert decode(content) == "a\nZo\ufffd"
    with pytest.raises(NotUtf8, match="in line 2"):
        decode(content, strict=True)
